"""`cmake --install`, and the CMake package that it and pip both install."""

import sys

import pytest
from packaging_support import Installation, output_of

from doctor_support import doctor
from harness import BUILD, MIB, ROOT, main_process


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    output_of("cmake", "--install", BUILD, "--prefix", folder / "first")
    return Installation((folder / "first").rename(folder / "moved"))


@pytest.mark.parametrize("kind", ["moved", "from_wheel"])
def test_a_project_finds_the_header_and_the_command(request, kind, tmp_path):
    installation = request.getfixturevalue(kind)
    # CMake looks beside the folders of PATH.
    installation.output_of(
        "cmake", "-S", ROOT / "tests/packaging/consumer", "-B", tmp_path, "-GNinja"
    )
    installation.output_of("cmake", "--build", tmp_path, "--target", "profile")

    commands = (tmp_path / "build.ninja").read_text()
    assert f"{installation.prefix}/include" in commands
    assert str(installation.command) in commands
    (step,) = main_process(installation.json_of("report", tmp_path / "run"))["steps"]
    heap = step["memory"]["host.heap"]
    assert (step["phase"], heap["peak"] - heap["start"]) == ("solve", 48 * MIB)


def test_a_moved_installation_has_its_hooks_and_its_unwinder(moved, tmp_path):
    assert doctor(program=moved.command).problems == []
    source = "import truepeak; print(truepeak.__file__)"
    printed = moved.output_of("truepeak", "run", "-o", tmp_path, "--", sys.executable, "-c", source)
    assert printed == f"{moved.prefix}/lib/truepeak/python/truepeak/__init__.py\n"
    assert moved.json_of("report", tmp_path)["warnings"] == []


def test_nothing_points_back_at_the_build(moved):
    texts = [path.read_text() for path in moved.prefix.glob("lib/cmake/truepeak/*")]
    texts += [output_of("readelf", "--dynamic", path) for path in (moved.command, moved.library)]
    assert len(texts) > 2
    assert [text for text in texts if str(ROOT) in text or str(BUILD) in text] == []
