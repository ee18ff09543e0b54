"""Undo what Label Studio's exports wrap around file names and labels."""

import re
from typing import Any
from urllib.parse import unquote

from entrep.core.textfiles import JsonMembers

_LOCAL_FILE = re.compile(r"(?:https?://[^/]+)?/data/local-files/?\?d=(.+)")
_UPLOAD = re.compile(r"(?:https?://[^/]+)?/data/upload/\d+/[0-9a-f]{8}-([^/]+)")


def local_path(address: str) -> str:
    """Return the path inside the address of a file in local storage. Other names stay as they are."""
    return unquote(match[1]) if (match := _LOCAL_FILE.fullmatch(address)) else address


def name_before_upload(address: str) -> str | None:
    """Label Studio puts eight random hexadecimal digits before an uploaded file's name."""
    return unquote(match[1]) if (match := _UPLOAD.fullmatch(address)) else None


def _members(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, JsonMembers) else {}


def _objects(value: Any) -> list[dict[str, Any]]:
    return [_members(item) for item in value] if type(value) is list else []


def _answer(result: dict[str, Any]) -> Any:
    """Return one choice or a typed text. Anything else, such as a box, stays a list or an object."""
    value = _members(result.get("value"))
    if type(choices := value.get("choices")) is list and len(choices) == 1:
        return choices[0]
    if type(texts := value.get("text")) is list:
        return " ".join(map(str, texts))
    return result.get("value")


def task_records(item: JsonMembers) -> list[JsonMembers] | None:
    """Flatten a task as the CSV export does: a record for each annotation. None if it is no task.

    Predictions are a model's answers and not a person's labels, so they are left out.
    """
    task = dict(item)
    if not isinstance(task.get("data"), JsonMembers) or type(task.get("annotations")) is not list:
        return None
    answers = [
        {str(result.get("from_name")): _answer(result) for result in _objects(annotation.get("result"))}
        for annotation in _objects(task["annotations"])
        if not annotation.get("was_cancelled")
    ]
    return [JsonMembers((dict(task["data"]) | answer).items()) for answer in answers or [{}]]
