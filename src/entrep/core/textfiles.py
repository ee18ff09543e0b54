"""Read text, JSON and TOML files as editors and spreadsheets save them."""

import json
import tomllib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE, BOM_UTF32_LE
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError
from entrep.core.files import read_bytes

# UTF-32 is tried first, since its little-endian mark begins with UTF-16's.
_BOMS = {"utf-32": (BOM_UTF32_LE, BOM_UTF32_BE), "utf-16": (BOM_UTF16_LE, BOM_UTF16_BE)}


class JsonMembers(list[tuple[str, Any]]):
    """A JSON object as its members in order, so that a repeated key is not silently lost."""


def _encoding_of(content: bytes) -> str:
    for encoding, boms in _BOMS.items():
        if content.startswith(boms):
            return encoding
    head = content[:400]
    if head.count(0) > len(head) / 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    return "utf-8"


def decode_text(content: bytes, source: object) -> str:
    encoding = _encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        # Windows' Vietnamese and Western code pages give the same bytes to different letters, and
        # saving in either has already lost others, so a guess would silently change descriptions.
        line = content.count(b"\n", 0, error.start) + 1
        raise EntrepError(f"{source}, line {line}: not {encoding.upper()} text. Save it as UTF-8.") from error
    return text.lstrip("\ufeff").rstrip("\x1a\x00").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), path)


def parse_json(text: str, source: object) -> Any:
    """Parse JSON, with each object as `JsonMembers`."""
    try:
        return json.loads(text, object_pairs_hook=JsonMembers)
    except json.JSONDecodeError as error:
        raise EntrepError(f"{source}, line {error.lineno}: not valid JSON ({error.msg})") from error
    except (RecursionError, ValueError) as error:
        raise EntrepError(f"{source}: JSON that is nested too deeply or holds a huge number") from error


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise EntrepError(f"{path}: not valid TOML ({error})") from error


def to_jsonable(value: Any) -> object:
    """Turn a dataclass, a path or an array into what JSON can hold."""
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    return str(value) if isinstance(value, Path) else value.tolist()


def json_bytes(value: object) -> bytes:
    # A file name that is not valid Unicode can only be written as an escape.
    return (json.dumps(value, ensure_ascii=False, indent=1) + "\n").encode("utf-8", "backslashreplace")
