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
from entrep.core.class_ids import ids_are_ambiguous
from entrep.core.errors import EntrepError
from entrep.core.files import MAX_FILE_BYTES, is_frame, read_bytes
from entrep.core.textfiles import JsonMembers, decode_text, json_bytes, parse_json
from entrep.scoring import trec

TRACKS = ("cls", "i2i", "t2i")
_MEMBER_MARK, _MAX_MEMBERS = b"PK\x01\x02", 200
_NUMBER = re.compile(r" *[-+]?[0-9]{1,20}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,3})? *")
_RUN_LINE = re.compile(r"\s*[^\s{\[]\S*[ \t]+Q?0[ \t]")


@dataclass(frozen=True)
class Submission:
    """`names` are the file's stems, which may tell the track. `classes` say what its class ids mean."""

    source: str
    entries: Sequence[tuple[str, Any]]
    names: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None

    def named_track(self) -> str | None:
        named = (set(re.split(r"[^a-z0-9]+", name.lower())) & set(TRACKS) for name in self.names)
        return next((tracks.pop() for tracks in named if len(tracks) == 1), None)


@dataclass(frozen=True)
class Limits:
    """For an uploaded file: its bytes, packed or not, its JSON keys, lists and objects, and its values."""

    size: int
    parts: int
    values: int


def as_list(answer: Any) -> list[Any]:
    return list(answer) if type(answer) in (list, tuple) else [] if answer in (None, "") else [answer]


def _is_number(value: object) -> bool:
    """Also in quotes, as from a table that was read as text."""
    return isinstance(value, int | float) or (isinstance(value, str) and bool(_NUMBER.fullmatch(value)))


def is_score_vector(values: Sequence[Any], class_count: int) -> bool:
    """Tell one-hot lists, probabilities and logits from a ranking, which gives each class at most once.

    With two classes, [0, 1] could be either, and counts as scores.
    """
    if len(values) < 2 or not all(map(_is_number, values)):
        return False
    digits = {str(value).strip().removesuffix(".0") for value in values}
    is_ranking = len(digits) == len(values) and all(map(str.isdecimal, digits))
    return not is_ranking or (class_count == 2 and digits == {"0", "1"})


def submission_bytes(track: str, answers: Mapping[str, object], classes: Sequence[str] = ()) -> bytes:
    """Return the zip. Its comment lists the classes, since only a preset's ids are known elsewhere."""
    if ids_are_ambiguous(classes):  # Unpacking the zip loses its comment.
        answers = {key: classes[value] if type(value) is int else value for key, value in answers.items()}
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


def _unpacked(content: bytes, path: Path, limit: int) -> tuple[str, tuple[str, ...], tuple[str, ...] | None]:
    """Return the text, the names of the file and of the one inside it, and the classes in a zip's comment."""
    if not content.startswith(b"PK"):
        return decode_text(content, path), (path.stem,), None
    # Counted before the zip is opened, since that alone takes memory for each member.
    if content.count(_MEMBER_MARK) > _MAX_MEMBERS:
        raise EntrepError(f"{path}: holds more than {_MAX_MEMBERS} files; a submission holds one JSON file")
    archive = Archive(path, limit, content)
    members = [name for name in archive.members if name.lower().endswith(".json")]
    if len(members) != 1:
        raise EntrepError(f"{path}: holds {len(members)} JSON files; a submission holds exactly one")
    text = decode_text(archive.read(members[0]), path)
    return text, (path.stem, Path(members[0]).stem), _classes_in(archive.comment)


def _entries(text: str, path: Path) -> JsonMembers:
    if not isinstance(document := parse_json(text, path), JsonMembers):
        raise EntrepError(f"{path}: a submission is one JSON object that maps each query to its answer")
    return document


def read_submission(path: Path) -> Submission:
    """Read a zip with one JSON file anywhere inside, bare JSON, or a TREC run."""
    text, names, classes = _unpacked(read_bytes(path), path, MAX_FILE_BYTES)
    if path.suffix.lower() in trec.SUFFIXES or _RUN_LINE.match(text):
        return Submission(str(path), trec.parse_run(text, path), names)
    return Submission(str(path), _entries(text, path), names, classes)


def parse_submission(content: bytes, name: str, limits: Limits) -> Submission:
    """Read an uploaded zip or JSON file. The limits are checked by counting, before anything is built."""
    if len(content) > limits.size:
        raise EntrepError(f"{name}: is larger than {limits.size // 2**20} MiB, the limit")
    if is_frame(Path(name)):
        raise EntrepError(f"{name}: is a picture. Send your answers, as a zip or a JSON file.")
    text, names, classes = _unpacked(content, Path(name), limits.size)
    if _RUN_LINE.match(text):
        raise EntrepError(f"{name}: is a TREC run. Send the track's zip or JSON file.")
    if sum(map(text.count, "[{:")) > limits.parts:
        raise EntrepError(f"{name}: is nested too deeply, or has far more keys than there are queries")
    if text.count(",") > limits.values:
        raise EntrepError(f"{name}: holds more than {limits.values:,} values. Send shorter rankings.")
    return Submission(name, _entries(text, Path(name)), names, classes)
