"""A frame with what is known about it, and the files that had to be passed over."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")

TYPES = ("normal", "abnormal")


@dataclass(frozen=True)
class Record:
    """One frame. `name` is what the dataset's own files, and so its submissions, call it."""

    name: str
    path: Path
    region: str | None = None
    type: str | None = None
    description: str | None = None
    description_en: str | None = None
    group: str | None = None
    device: str | None = None
    split: str | None = None

    @property
    def descriptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for text in (self.description_en, self.description) if text))


@dataclass(frozen=True)
class Skipped:
    path: Path
    cause: str


class Results(list[T], Generic[T]):
    """A list of answers, one for each readable file; `skipped` names the others."""

    def __init__(self, items: Iterable[T] = (), skipped: Iterable[Skipped] = ()) -> None:
        super().__init__(items)
        self.skipped = list(skipped)
