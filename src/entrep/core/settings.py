"""Validate the versioned documents that users write or keep: recipes, label sets, rules and manifests."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from entrep.core.errors import EntrepError, first_line

Document = TypeVar("Document", bound=BaseModel)


class StrictModel(BaseModel):
    """Immutable, and a misspelt setting is refused, not ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def parse_document(kind: type[Document], table: Mapping[str, Any], source: object) -> Document:
    """The default of `kind.format` is the newest format that this release reads."""
    if isinstance(version := table.get("format"), int) and version > kind.model_fields["format"].default:
        raise EntrepError(f"{source}: its format {version} is newer than this entrep. Upgrade entrep.")
    try:
        return kind.model_validate(table)
    except (ValidationError, EntrepError, OverflowError) as error:
        raise EntrepError(f"{source}: {first_line(error)}") from error
