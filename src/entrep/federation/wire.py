"""What crosses the network: JSON, with its arrays and files beside it. Nothing is unpickled."""

import json
from collections.abc import Sequence
from dataclasses import is_dataclass
from typing import Any

import numpy as np
from safetensors.numpy import load, save

PROTOCOL = 4


def pack(message: object) -> list[bytes]:
    """A dataclass arrives as the dictionary of its fields."""
    arrays: dict[str, np.ndarray] = {}
    files: list[bytes] = []

    def attach(value: object) -> object:
        if isinstance(value, bytes):
            files.append(value)
            return {"$file": len(files) - 1}
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = np.ascontiguousarray(value)
            return {"$array": name}
        if isinstance(value, np.generic):
            return value.item()
        if is_dataclass(value):
            return vars(value)
        raise TypeError(f"a {type(value).__name__} cannot be sent")

    return [json.dumps(message, default=attach).encode(), save(arrays), *files]


def unpack(parts: Sequence[bytes]) -> Any:
    """One value that is not a number would spoil every sum, so it is refused."""
    text, arrays, files = parts[0], load(parts[1]), parts[2:]

    def not_a_number(_: str = "") -> None:
        raise ValueError("it holds a value that is not a number")

    def restore(value: dict[str, Any]) -> object:
        return files[value["$file"]] if "$file" in value else arrays.get(value.get("$array", ""), value)

    if not all(np.isfinite(array).all() for array in arrays.values()):
        not_a_number()
    return json.loads(text, object_hook=restore, parse_constant=not_a_number)
