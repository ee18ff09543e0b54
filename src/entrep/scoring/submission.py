"""Submission files: one JSON object, alone in a zip."""

import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from entrep.core.archive import Archive
from entrep.core.errors import EntrepError
from entrep.core.files import MAX_FILE_BYTES, is_zip, read_bytes
from entrep.core.textfiles import Pairs, decode_text, json_bytes, parse_json
from entrep.scoring import trec

TRACKS = ("cls", "i2i", "t2i")
_RUN_LINE = re.compile(r"\s*[^\s{\[]\S*[ \t]+Q?0[ \t]")


@dataclass(frozen=True)
class Submission:
    """`names` are the file's own, which may tell the track. `classes` say what its class ids mean."""

    source: str
    entries: Sequence[tuple[str, Any]]
    names: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None


def submission_bytes(track: str, answers: Mapping[str, object], classes: Sequence[str] = ()) -> bytes:
    """Return the zip. Its comment lists the classes, since only a preset's ids are known elsewhere."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        member = zipfile.ZipInfo(f"{track}.json")
        member.external_attr = 0o644 << 16
        archive.writestr(member, json_bytes(answers), zipfile.ZIP_DEFLATED)
        if classes:
            archive.comment = json.dumps({"classes": list(classes)}).encode()
    return buffer.getvalue()


def _classes_in(comment: bytes) -> tuple[str, ...] | None:
    with suppress(ValueError, TypeError, KeyError, RecursionError):  # Other programs write comments too.
        return tuple(map(str, json.loads(comment)["classes"]))
    return None


def read_submission(path: Path) -> Submission:
    """Read a zip with one JSON file anywhere inside, bare JSON, or a TREC run."""
    names, classes = [path.stem], None
    if is_zip(path):
        archive = Archive(path, MAX_FILE_BYTES)
        members = [name for name in archive.members if name.lower().endswith(".json")]
        if len(members) != 1:
            raise EntrepError(f"{path}: holds {len(members)} JSON files; a submission holds exactly one")
        content, classes = archive.read(members[0]), _classes_in(archive.comment)
        names.append(Path(members[0]).stem)
    else:
        content = read_bytes(path)
    text = decode_text(content, path)
    if path.suffix.lower() in trec.SUFFIXES or _RUN_LINE.match(text):
        return Submission(str(path), trec.parse_run(text, path), tuple(names))
    document = parse_json(text, path)
    if not isinstance(document, Pairs):
        raise EntrepError(f"{path}: a submission is one JSON object that maps each query to its answer")
    return Submission(str(path), document, tuple(names), classes)
