"""Write phantoms as a labelled dataset."""

import io
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from entrep.core.atomic import atomic_folder
from entrep.core.labels import DEFAULT_PRESET, LabelSet
from entrep.core.records import Record
from entrep.data.dataset import SYNTHETIC_DEVICE, Dataset
from entrep.data.phantoms.frames import Case, draw
from entrep.data.write import write_dataset

_VIEWS = (0, 1)


def png_bytes(case: Case, view: int, size: tuple[int, int]) -> bytes:
    buffer = io.BytesIO()
    draw(case, view, size).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def write_phantoms(out: Path, cases: Sequence[Case], size: tuple[int, int] = (320, 240)) -> int:
    """Write two views of each case, which are each other's image pair. Return the number of frames."""
    records = []
    shots: dict[Path, tuple[Case, int]] = {}
    image_pairs: dict[Path, tuple[Path, ...]] = {}
    text_pairs: dict[str, tuple[Path, ...]] = defaultdict(tuple)
    for case in cases:
        english, vietnamese = case.descriptions()
        group = f"phantom-{case.seed:08x}"
        paths = [Path(f"{group}-{view}.png") for view in _VIEWS]
        for view, path in zip(_VIEWS, paths, strict=True):
            kind = "abnormal" if case.abnormal else "normal"
            records.append(
                Record(path.name, path, case.region, kind, vietnamese, english, group, SYNTHETIC_DEVICE)
            )
            shots[path] = case, view
            image_pairs[path] = tuple(other for other in paths if other != path)
            text_pairs[english] += (path,)

    data = Dataset(out, tuple(records), LabelSet.load(DEFAULT_PRESET), image_pairs, text_pairs)
    with atomic_folder(out) as partial:
        write_dataset(data, partial, lambda path: png_bytes(*shots[path], size))
    return len(records)
