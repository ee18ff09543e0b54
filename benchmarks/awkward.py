"""Index a folder of oddly saved files, and check what each one gives.

Usage: awkward.py MODEL FOLDER SCRATCH

FOLDER holds `frames/` with `reference.png` and `grey-reference.png` saved in other ways; `broken/`;
`video/` and `dicom/`, whose videos show an ear, black, and open cords; and `tables/` with `reference.json`.
"""

import sys
from pathlib import Path

import numpy as np

import entrep
from entrep.imaging.formats import read_picture
from entrep.library.query.entries import Entry
from entrep.library.query.filters import Filter
from entrep.library.query.search import browse


def difference(path: Path, reference: Path) -> float:
    return float(np.abs(np.asarray(read_picture(path), int) - np.asarray(read_picture(reference))).mean())


def main(folder: Path, root: Path, scratch: Path) -> None:
    model = entrep.Model.load(folder)

    def index(source: Path) -> tuple[list[Entry], list]:
        with entrep.Library.open(scratch / source.name, model=model) as library:
            skipped = library.add(source).skipped
            entries = browse(library._session.snapshot(), Filter(), 0, 999).frames
            for suffix in ("zip", "csv") if entries else ():
                library.export(library.frames(), scratch / f"{source.name}.{suffix}.{suffix}")
        return sorted(entries, key=lambda own: (own.path.name, own.time or 0)), skipped

    def records(source: Path) -> list[tuple]:
        return [(own.path.name, own.label, own.type, own.wordings) for own in index(source)[0]]

    for own in index(root / "frames")[0]:
        reference = root / "frames" / f"{'grey-' * own.path.name.startswith('grey-')}reference.png"
        print(
            own.path.name, own.region, f"{difference(own.path, reference):.1f} of 255 from {reference.name}"
        )
    print(f"broken: {len(index(root / 'broken')[1])} skipped")
    for own in (*index(root / "video")[0], *index(root / "dicom")[0]):
        still = own.time is None
        shown = (
            difference(own.path, root / "frames/reference.png")
            if still
            else read_picture(own.path, own.time).size
        )
        print(own.path.name, own.time, own.region, shown, own.side, own.date, own.device, own.patient)
    expected = records(root / "tables/reference.json")
    for table in sorted(set((root / "tables").glob("*.*")) - {root / "tables/reference.json"}):
        print(f"{table.name}: the same {len(expected)} records: {records(table) == expected}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
