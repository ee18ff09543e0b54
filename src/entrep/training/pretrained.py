"""Find pretrained weights, in a local folder or on the Hugging Face hub. Only safetensors are read."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import PathLike, digest_of, file_digest
from entrep.core.progress import note
from entrep.core.textfiles import read_text

_EXTRA = ("torch", "transformers", "timm", "onnx", "onnxscript")
_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/\w[\w.-]*")
_SETTINGS = ("config.json", "preprocessor_config.json", "1_Pooling/config.json")
_FILES = (*_SETTINGS, "README.md", "model.safetensors", "model-*.safetensors", "model.safetensors.index.json")


@dataclass(frozen=True)
class Pretrained:
    name: str
    folder: Path

    def settings(self, file: str = "config.json") -> dict[str, Any]:
        path = self.folder / file
        try:
            return dict(json.loads(read_text(path))) if path.is_file() else {}
        except (ValueError, TypeError) as error:
            raise EntrepError(f"{path}: not a valid JSON object ({first_line(error)})") from error

    @property
    def licence(self) -> str | None:
        card = self.folder / "README.md"
        text = card.read_text(encoding="utf-8", errors="replace") if card.is_file() else ""
        match = re.search(r"^license: *(\S+)", text, re.MULTILINE)
        return match[1] if match else None

    @cached_property
    def digest(self) -> str:
        files = [*sorted(self.folder.glob("*.safetensors")), *(self.folder / name for name in _SETTINGS)]
        return digest_of(" ".join(file_digest(file) for file in files if file.is_file()).encode())


def check_training_is_possible(seed: int) -> None:
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise EntrepError(f'Training needs {missing[0]}. In entrep\'s folder, run: pip install ".[train]"')
    if seed < 0:
        raise EntrepError(f"The seed is {seed}; it must be 0 or more.")


def _missing_files(folder: Path, extra: tuple[str, ...]) -> list[str]:
    missing = [name for name in ("config.json", *extra) if not (folder / name).is_file()]
    return missing + ([] if any(folder.glob("model*.safetensors")) else ["model.safetensors"])


def _download(name: str, extra: tuple[str, ...]) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    # What is already on this machine is used without asking the hub, so training works offline.
    cached = try_to_load_from_cache(name, "config.json")
    if isinstance(cached, str) and not _missing_files(Path(cached).parent, extra):
        return Path(cached).parent
    note(f"Downloading {name}.")
    return Path(snapshot_download(name, allow_patterns=[*_FILES, *extra]))


def locate(source: PathLike, extra: tuple[str, ...] = ()) -> Pretrained:
    """`extra` names files that the caller needs beside the weights."""
    name, path = str(source), Path(source).expanduser()
    if path.is_dir():
        pretrained = Pretrained(path.resolve().name, path)
    # A name whose first part is a folder here is a mistyped path, and must not become a download.
    elif not isinstance(source, str) or not _HUB_NAME.fullmatch(name) or path.parent.is_dir():
        raise EntrepError(
            f'{name}: no such folder. A model on the hub is named like "timm/resnet18.a1_in1k".'
        )
    else:
        try:
            pretrained = Pretrained(name, _download(name, extra))
        except Exception as error:  # The hub client's errors share no base class.
            raise EntrepError(
                f"{name}: the download failed ({first_line(error)[:120]}). "
                "Check the name and the connection, or give a local folder."
            ) from error
    if missing := _missing_files(pretrained.folder, extra):
        raise EntrepError(f"{name}: has no {' and no '.join(missing)}")
    return pretrained
