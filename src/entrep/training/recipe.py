"""A recipe: an ensemble's encoders, and how each one is trained. docs/recipes.md explains each setting."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, ValidationError, model_validator

from entrep.core.errors import EntrepError, suggest
from entrep.core.files import PathLike
from entrep.core.settings import StrictModel, parse_document
from entrep.core.textfiles import read_toml

FORMAT = 2
DEFAULT_RECIPE = "standard"
_BUILT_IN = Path(__file__).with_name("recipes")

Augmentation = Literal["mixup", "mosaic", "mirror", "affine", "jitter", "blur"]
_ONNX_SETTINGS = ("mean", "std", "output")


def is_onnx(encoder: PathLike) -> bool:
    path = Path(encoder)
    return path.suffix.lower() == ".onnx" and not path.is_dir()


def _check_revision(revision: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", revision):
        raise ValueError("a revision is a commit's hash, a tag or a branch")
    return revision


Revision = Annotated[str, AfterValidator(_check_revision)]


class _RecipeSettings(StrictModel):
    @model_validator(mode="before")
    @classmethod
    def _suggest_for_unknown(cls, table: Any) -> Any:
        for name in table.keys() - cls.model_fields.keys() if isinstance(table, dict) else ():
            cause = {"error": ValueError(f"unknown setting. {suggest(name, cls.model_fields)}")}
            detail: Any = {"type": "value_error", "loc": (name,), "input": table, "ctx": cause}
            raise ValidationError.from_exception_data(cls.__name__, [detail])
        return table


class Tune(_RecipeSettings):
    epochs: int = Field(default=20, ge=1)
    batch: int = Field(default=16, ge=2)
    learning_rate: float = Field(default=1e-3, gt=0)
    head_learning_rate: float = Field(default=2e-3, gt=0)
    weight_decay: float = Field(default=0.02, ge=0)
    schedule: Literal["cosine", "constant"] = "cosine"
    patience: int = Field(default=0, ge=0)
    keep: Literal["final", "folds"] = "final"

    frozen_layers: int = Field(default=0, ge=0)
    unfreeze_every: int = Field(default=0, ge=0)
    layer_decay: float = Field(default=1.0, gt=0, le=1)
    lora_rank: int = Field(default=0, ge=0)

    augment: tuple[Augmentation, ...] = ("mirror", "affine", "jitter")
    balance: bool = False
    focal_gamma: float = Field(default=0.0, ge=0)
    smoothing: float = Field(default=0.0, ge=0, lt=1)
    hierarchy: float = Field(default=0.0, ge=0)
    descriptions: float = Field(default=1.0, ge=0)


class Member(_RecipeSettings):
    encoder: str
    revision: Revision | None = None
    licence: str | None = None
    size: int | None = Field(default=None, ge=16, le=2048)
    drop_layers: int = Field(default=0, ge=0)
    contrast: bool = True
    denoise: bool = False
    test_flip: bool = False
    prune: bool = False
    multi_depth: bool = False
    auxiliary: bool = False
    mean: tuple[float, float, float] | None = None
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    output: str | None = None
    tune: Tune | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name in ("prune", "multi_depth", "auxiliary"):
            if getattr(self, name) and self.tune:
                raise ValueError(f"{name} is for a frozen encoder, and does not go with tune")
        for name in _ONNX_SETTINGS:
            if getattr(self, name) is not None and not is_onnx(self.encoder):
                raise ValueError(f"{name} is only for an encoder that is an ONNX file")
        return self

    def with_encoder(self, encoder: PathLike) -> Self:
        """The revision and the licence belong to the weights that are replaced, and go with them."""
        if str(encoder) == self.encoder:
            return self
        dropped = ("revision", "licence", *(() if is_onnx(encoder) else _ONNX_SETTINGS))
        return self.model_copy(update={"encoder": str(encoder), **dict.fromkeys(dropped)})

    def cache_settings(self, **excluded: Any) -> dict[str, Any]:
        """Return what decides a network beside its weights, which a cache key names by their digest."""
        return self.model_dump(
            exclude=dict.fromkeys(("revision", "licence", *_ONNX_SETTINGS), True) | excluded
        )


class Recipe(_RecipeSettings):
    format: int = FORMAT
    folds: int = Field(default=3, ge=2)
    text_encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    text_encoder_revision: Revision | None = None
    mirror: bool = False
    camera_views: int = Field(default=0, ge=0, le=20)
    patch_head: bool = False
    members: tuple[Member, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if all(member.auxiliary for member in self.members):
            raise ValueError("at least one member must not be auxiliary")
        if self.patch_head and any(member.test_flip and not member.tune for member in self.members):
            raise ValueError("patch_head does not go with test_flip on a frozen encoder")
        return self


def load_recipe(source: PathLike) -> Recipe:
    """Read a built-in recipe by name, or a TOML file."""
    built_in = {file.stem: file for file in sorted(_BUILT_IN.glob("*.toml"))}
    path = built_in.get(str(source), Path(source))
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise EntrepError(f"{source}: not a recipe or a TOML file. {suggest(str(source), built_in)}")
    return parse_document(Recipe, read_toml(path), source)
