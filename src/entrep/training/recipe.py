"""A recipe: which encoders vote, and how each one is trained. docs/recipes.md explains each setting."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from entrep.core.errors import EntrepError, first_line, suggest
from entrep.core.files import PathLike
from entrep.core.textfiles import read_toml

FORMAT = 1
_BUILT_IN = Path(__file__).with_name("recipes")

Augmentation = Literal["mixup", "mosaic", "mirror", "affine", "jitter", "blur"]


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Tune(_Settings):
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


class Member(_Settings):
    encoder: str
    size: int | None = Field(default=None, ge=16, le=2048)
    drop_layers: int = Field(default=0, ge=0)
    contrast: bool = True
    denoise: bool = False
    test_flip: bool = False
    prune: bool = False
    tune: Tune | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.prune and self.tune:
            raise ValueError("prune is for a frozen encoder, and does not go with tune")
        return self


class Recipe(_Settings):
    format: int = FORMAT
    folds: int = Field(default=3, ge=2)
    text_encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    members: tuple[Member, ...] = Field(min_length=1)


def load_recipe(source: PathLike) -> Recipe:
    """Read a built-in recipe by name, or a TOML file."""
    built_in = {file.stem: file for file in sorted(_BUILT_IN.glob("*.toml"))}
    path = built_in.get(str(source), Path(source))
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise EntrepError(f"{source}: not a recipe or a TOML file. {suggest(str(source), built_in)}")
    table = read_toml(path)
    if isinstance(version := table.get("format"), int) and version > FORMAT:
        raise EntrepError(f"{source}: recipe format {version} is newer than this entrep. Upgrade entrep.")
    try:
        return Recipe.model_validate(table)
    except ValidationError as error:
        detail, advice = error.errors()[0], ""
        if detail["type"] == "extra_forbidden":
            level: type[_Settings] = (
                Tune if "tune" in detail["loc"] else Member if detail["loc"][1:] else Recipe
            )
            advice = ". " + suggest(str(detail["loc"][-1]), level.model_fields)
        raise EntrepError(f"{source}: {first_line(error)}{advice}") from error
