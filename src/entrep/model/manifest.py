"""`manifest.json`: what a model folder holds, and how it was made."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from entrep.core.atomic import atomic_folder
from entrep.core.errors import EntrepError, first_line
from entrep.core.files import digest_of, read_bytes
from entrep.core.labels import LabelSet
from entrep.core.settings import StrictModel, parse_document
from entrep.core.textfiles import read_text
from entrep.imaging.preprocess import Preprocess
from entrep.model.card import model_card
from entrep.model.training_facts import Origin, TrainingFacts

FORMAT = 2
KIND = "entrep-model"
MANIFEST = "manifest.json"
HEADS = "heads.safetensors"
TEXT_ENCODER = "text.onnx"
TOKENIZER = "tokenizer.json"
ONTOLOGY = "ontology.toml"
CARD = "README.md"

FileName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]


class ImageEncoderInfo(StrictModel):
    file: FileName
    width: int
    preprocess: Preprocess
    origin: Origin
    # The widths of the first parts of its features, on which unfamiliar pictures are told.
    deep_blocks: tuple[int, ...] = ()


class Manifest(StrictModel):
    kind: str = KIND
    format: int = FORMAT
    written_by: str
    labels: LabelSet
    image_encoders: tuple[ImageEncoderInfo, ...] = Field(min_length=1)
    text_encoder: Origin | None
    files: dict[FileName, str]
    recipe: dict[str, Any]
    frames: int
    synthetic: bool
    validation: dict[str, dict[str, float]]
    training: TrainingFacts | None = None
    # The card's hash. It is not among `files`, since the model neither needs it nor is identified by it.
    card: str | None = None

    @property
    def is_lightweight(self) -> bool:
        """Is the encoder so quick, as a distilled one is, that the GIL limits its threads?"""
        return "teacher" in self.recipe

    @property
    def auxiliary_width(self) -> int:
        """How many of the frozen features, at their end, the region head does not read."""
        frozen = [member for member in self.recipe.get("members", ()) if not member.get("tune")]
        pairs = zip(frozen, self.image_encoders, strict=False)
        return sum(info.width for member, info in pairs if member.get("auxiliary"))

    @property
    def fingerprint(self) -> str:
        """A digest of everything that decides a frame's vectors."""
        # Settings at their default are left out, so that a new setting keeps old fingerprints.
        settings = [info.preprocess.model_dump(exclude_defaults=True) for info in self.image_encoders]
        return digest_of(json.dumps([self.files, settings], sort_keys=True).encode())[:16]


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not folder.exists():
        raise EntrepError(f"{folder}: no such model folder. Make one with `entrep train`.")
    if not path.is_file():
        raise EntrepError(f"{folder}: not a model folder, since it has no {MANIFEST}")
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise EntrepError(f"{path}: damaged ({first_line(error)})") from error
    if not isinstance(document, dict) or document.get("kind") != KIND:
        raise EntrepError(f"{path}: not the manifest of an entrep model")
    return parse_document(Manifest, document, path)


def holds_only_a_model(folder: Path) -> bool:
    """May training replace this folder? Not if the user has put anything else in it, or edited its card."""
    try:
        manifest, card = read_manifest(folder), folder / CARD
        # Git on Windows changes line endings, which is no edit.
        if card.exists() and digest_of(read_bytes(card).replace(b"\r\n", b"\n")) != manifest.card:
            return False
    except EntrepError:
        return False
    return all(path.name in {MANIFEST, CARD, ".DS_Store", *manifest.files} for path in folder.iterdir())


def write_model(folder: Path, files: Mapping[str, bytes], **fields: Any) -> None:
    """Write a model folder with its card. `fields` are the manifest's, but for the writer and the hashes."""
    hashes = {name: digest_of(content) for name, content in files.items()}
    fields |= {"format": FORMAT, "written_by": f"entrep {version('entrep')}", "files": hashes}
    manifest = Manifest.model_validate(fields)
    card = model_card(manifest).encode()
    document = manifest.model_copy(update={"card": digest_of(card)}).model_dump_json(indent=1).encode()
    with atomic_folder(folder, holds_only_a_model) as partial:
        for name, content in {**files, CARD: card, MANIFEST: document}.items():
            (partial / name).write_bytes(content)
