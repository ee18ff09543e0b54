"""Write the participants' pack. Nothing in it but the pixels says anything about a test frame."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

from entrep.core.class_ids import ids_are_ambiguous
from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.data.dataset import Dataset
from entrep.data.read import LABELS_FILE
from entrep.data.write import dataset_files, labels_bytes

PACK = "pack.zip"
_README = """\
# The data

`train/` has frames with their answers. `test/` has frames and the queries of each track, one a line.
Some test queries count for the public leaderboard and the others for the final ranking. Answer them all.

A submission is one JSON object, alone in a zip, with a key for every query of one track.
Name the file after its track, as `cls.json`.

| Track | Key | Value |
|---|---|---|
| cls | a file name of `cls.csv` | a class, as below |
| i2i | a file name of `i2i.csv` | the file name of the best other test frame, or a ranked list of names |
| t2i | a text of `t2i.csv` | the file name of the best test frame, or a ranked list of names |

"""


def _class_table(names: Sequence[str]) -> str:
    if ids_are_ambiguous(names):
        quoted = ", ".join(f'"{name}"' for name in names)
        return f"Give a class by its name in quotes, and not as a number: {quoted}.\n"
    rows = "".join(f"| {number} | {name} |\n" for number, name in enumerate(names))
    return f"Give a class by its id or its name.\n\n| Class id | Name |\n|---|---|\n{rows}"


def _column(lines: Iterable[str]) -> bytes:
    text = io.StringIO()
    for line in lines:
        ambiguous = line.startswith(("#", "`", "sep=")) or line.endswith(";")
        writer = csv.writer(text, csv.unix_dialect, quoting=csv.QUOTE_ALL if ambiguous else csv.QUOTE_MINIMAL)
        writer.writerow([line])
    return text.getvalue().encode()


def write_pack(
    path: Path,
    train: Dataset,
    test_frames: Sequence[str],
    queries: Mapping[str, Sequence[str]],
    picture: Callable[[str], bytes],
) -> None:
    """Members are in the order of their random names, and all have one date."""
    readme = _README + _class_table(train.labels.names)
    tables = {"README.md": readme.encode(), LABELS_FILE: labels_bytes(train.labels)}
    tables |= {f"train/{name}": content for name, content in dataset_files(train).items()}
    tables |= {f"test/{name}.csv": _column(lines) for name, lines in queries.items()}
    tables[f"test/{LABELS_FILE}"] = tables[LABELS_FILE]
    frames = sorted(f"test/imgs/{name}" for name in test_frames)
    frames += sorted(f"train/imgs/{record.name}" for record in train.records)
    pictures = map_in_order(lambda member: picture(member.rpartition("/")[2]), frames)
    with zipfile.ZipFile(path, "w") as archive:

        def put(name: str, content: bytes, method: int) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o644 << 16
            archive.writestr(member, content, method)

        for name in sorted(tables):
            put(name, tables[name], zipfile.ZIP_DEFLATED)
        for name, content in zip(frames, track(pictures, len(frames), "Writing the pack"), strict=True):
            put(name, content, zipfile.ZIP_STORED)
