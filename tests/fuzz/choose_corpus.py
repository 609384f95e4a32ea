"""usage: choose_corpus.py CONTROL_FILE CORPUS MOST_FILES MOST_BYTES

Renews a stored corpus from the control file of libFuzzer's -set_cover_merge, which lists what each
input covers. Inputs named seed-* and bug-* stay. The others are chosen, one at a time, for adding
the most coverage for their cost.
"""

import functools
import hashlib
import operator
import sys
from collections.abc import Iterable
from pathlib import Path


def union(masks: Iterable[int]) -> int:
    return functools.reduce(operator.or_, masks, 0)


def read_coverage(control_file: Path) -> dict[Path, int]:
    """A bit for each feature: with sets, the choice takes minutes."""
    lines = control_file.read_text().splitlines()
    paths = [Path(line) for line in lines[2 : 2 + int(lines[0])]]
    rows = (line.split() for line in lines[2 + len(paths) :])
    bits: dict[str, int] = {}
    return {
        paths[int(row[1])]: union(1 << bits.setdefault(feature, len(bits)) for feature in row[2:])
        for row in rows
        if row[0] == "FT"
    }


def main(control_file: Path, corpus: Path, most_files: int, most_bytes: int) -> None:
    coverage = read_coverage(control_file)
    contents = {path: path.read_bytes() for path in coverage}
    kept = [path for path in corpus.iterdir() if path.name.startswith(("seed-", "bug-"))]
    chosen = [path for path in coverage if path in kept]
    covered = union(coverage[path] for path in chosen)
    room = most_bytes - sum(len(contents[path]) for path in chosen)
    # A place among the files is worth its share of the bytes.
    cost = {path: len(content) + most_bytes / most_files for path, content in contents.items()}
    while len(chosen) < most_files:
        fitting = [path for path in coverage if len(contents[path]) <= room]
        gains = {path: (coverage[path] & ~covered).bit_count() / cost[path] for path in fitting}
        if not any(gains.values()):
            break
        best = max(gains, key=gains.__getitem__)
        chosen.append(best)
        covered |= coverage[best]
        room -= len(contents[best])
    for path in set(corpus.iterdir()) - set(kept):
        path.unlink()
    for path in set(chosen) - set(kept):
        (corpus / hashlib.sha256(contents[path]).hexdigest()[:8]).write_bytes(contents[path])
    known = union(coverage.values()).bit_count()
    print(f"{corpus.name}: {len(chosen)} inputs have {covered.bit_count()} of {known} features")


if __name__ == "__main__":
    if len(sys.argv) != 5:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), int(sys.argv[4]))
