"""Find pretrained weights: a local folder, the Hugging Face hub, or an ONNX file. No pickle is read."""

import json
import re
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from entrep.core.errors import EntrepError, first_line
from entrep.core.files import PathLike, digest_of, file_digest
from entrep.core.openmp import refuse_beside
from entrep.core.progress import note
from entrep.core.textfiles import read_text
from entrep.model.training_facts import Origin
from entrep.training.recipe import Member, is_onnx

IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
DEFAULT_SIZE = 224
_EXTRA = ("torch", "transformers", "timm", "onnx", "onnxscript")
_HUB_NAME = re.compile(r"[A-Za-z0-9][\w.-]*/\w[\w.-]*")
_SETTINGS = ("config.json", "preprocessor_config.json", "1_Pooling/config.json")
_FILES = (*_SETTINGS, "README.md", "model.safetensors", "model-*.safetensors", "model.safetensors.index.json")


@dataclass(frozen=True)
class OnnxFile:
    """A user's image encoder, which can only run as it is."""

    path: Path
    licence: str | None

    @property
    def name(self) -> str:
        return self.path.name

    def origin(self, int8_cosine: float | None) -> Origin:
        return Origin(name=self.name, licence=self.licence, int8_cosine=int8_cosine)


@dataclass(frozen=True)
class Pretrained:
    """`revision` is the hub's commit. `stated_licence` is a recipe's, and overrules the weights' card."""

    name: str
    folder: Path
    revision: str | None = None
    stated_licence: str | None = None

    def origin(self, int8_cosine: float | None) -> Origin:
        return Origin(name=self.name, revision=self.revision, licence=self.licence, int8_cosine=int8_cosine)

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
        return self.stated_licence or (match[1] if match else None)

    @cached_property
    def digest(self) -> str:
        files = [*sorted(self.folder.glob("*.safetensors")), *(self.folder / name for name in _SETTINGS)]
        return digest_of(" ".join(file_digest(file) for file in files if file.is_file()).encode())


def can_train() -> bool:
    return all(map(find_spec, _EXTRA))


def check_training_is_possible(seed: int) -> None:
    refuse_beside("faiss", "Training")
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise EntrepError(f'Training needs {missing[0]}. In entrep\'s folder, run: pip install ".[train]"')
    if seed < 0:
        raise EntrepError(f"The seed is {seed}; it must be 0 or more.")


def _missing_files(folder: Path, extra: tuple[str, ...]) -> list[str]:
    missing = [name for name in ("config.json", *extra) if not (folder / name).is_file()]
    return missing + ([] if any(folder.glob("model*.safetensors")) else ["model.safetensors"])


def _download(name: str, extra: tuple[str, ...], revision: str | None) -> Path:
    """Return the snapshot's folder, which is named after its commit."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    # What is already on this machine is used without asking the hub, so training works offline.
    cached = try_to_load_from_cache(name, "config.json", revision=revision)
    if isinstance(cached, str) and not _missing_files(Path(cached).parent, extra):
        return Path(cached).parent
    note(f"Downloading {name}.")
    return Path(snapshot_download(name, revision=revision, allow_patterns=[*_FILES, *extra]))


def locate(source: PathLike, extra: tuple[str, ...] = (), revision: str | None = None) -> Pretrained:
    """Find weights that torch can load. `extra` names files that the caller needs beside them."""
    name, path = str(source), Path(source).expanduser()
    if is_onnx(path):
        raise EntrepError(
            f"{name}: an ONNX file can only be a frozen image encoder, as in `entrep train` with the default "
            "recipe or `fast`. Here, give a hub name or a folder with model.safetensors."
        )
    if path.is_file():
        raise EntrepError(f"{name}: give a folder with model.safetensors, or an image encoder's .onnx file")
    if path.is_dir():
        if revision:
            raise EntrepError(f"{name}: is a local folder, and only weights on the hub have a revision")
        pretrained = Pretrained(path.resolve().name, path)
    # A name whose first part is a folder here is a mistyped path, and must not become a download.
    elif not isinstance(source, str) or not _HUB_NAME.fullmatch(name) or path.parent.is_dir():
        raise EntrepError(
            f'{name}: no such folder. A model on the hub is named like "timm/resnet18.a1_in1k".'
        )
    else:
        try:
            folder = _download(name, extra, revision)
        except Exception as error:  # The hub client's errors share no base class.
            wanted = f"{name} at {revision}" if revision else name
            raise EntrepError(
                f"{wanted}: the download failed ({first_line(error)[:120]}). "
                "Check the name and the connection, or give a local folder."
            ) from error
        pretrained = Pretrained(name, folder, folder.name)
    if missing := _missing_files(pretrained.folder, extra):
        graph = min(pretrained.folder.glob("*.onnx"), default=None)
        advice = f". For an ONNX image encoder, give its file, such as {graph}" if graph and not extra else ""
        raise EntrepError(f"{name}: has no {' and no '.join(missing)}{advice}")
    return pretrained


def locate_member(member: Member, encoder: PathLike) -> Pretrained | OnnxFile:
    """`encoder` is the member's as the caller gave it, since a path object is never a hub name."""
    if not is_onnx(path := Path(encoder).expanduser()):
        return replace(locate(encoder, revision=member.revision), stated_licence=member.licence)
    if not path.is_file():
        raise EntrepError(f"{encoder}: no such file")
    if member.tune:
        raise EntrepError(
            f"{encoder}: an ONNX file cannot be fine-tuned, and its member of the recipe has `tune`. "
            "Use the default recipe or `fast`, or list it as a member without `tune`."
        )
    for setting in ("drop_layers", "revision"):
        if getattr(member, setting):
            raise EntrepError(
                f"{encoder}: an ONNX file is used as it is. Remove `{setting}` from its member."
            )
    return OnnxFile(path, member.licence)
