"""Every page and heading that the repository refers to exists."""

import re

from harness import ROOT, execute

LINK = re.compile(r"\]\(([^)\s]+)\)")
PAGE_NAME = re.compile(r"\bdocs/[\w-]+\.md(?:#[\w-]+)?")


def files_with(pattern, *paths):
    result = execute("git", "grep", "-lIE", "--untracked", pattern, "--", *paths, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    return [ROOT / name for name in result.stdout.splitlines()]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(folder, target):
    name, _, anchor = target.partition("#")
    path = folder / name
    return path.exists() and (not anchor or anchor in anchors(path))


def test_every_link_in_a_page_leads_somewhere():
    broken = [
        f"{page.relative_to(ROOT)}: {target}"
        for page in files_with(r"\]\(", "*.md")
        for target in LINK.findall(prose(page))
        if "://" not in target
        and not exists(page.parent, page.name + target if target.startswith("#") else target)
    ]
    assert broken == []


def test_every_page_that_a_message_or_comment_names_exists():
    broken = [
        f"{file.relative_to(ROOT)}: {target}"
        for file in files_with(r"docs/.*\.md")
        for target in PAGE_NAME.findall(file.read_text())
        if not exists(ROOT, target)
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(LINK.findall((ROOT / "README.md").read_text()))
    assert {f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md")} <= listed
