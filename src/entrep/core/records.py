"""A frame with what is known about it, and the files that had to be passed over."""

from collections.abc import Iterable
from dataclasses import dataclass, field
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


@dataclass
class FileReport:
    """What became of every file: `files` = `read` + `known` + `removed` + `clutter` + `named`.

    A library held the `known` files already, and had the `removed` ones taken out on purpose.
    `unread` gives each `named` file with its cause. `notes` are about files that were read.
    """

    files: int = 0
    read: int = 0
    known: int = 0
    removed: int = 0
    clutter: int = 0
    named: int = 0
    unread: list[Skipped] = field(default_factory=list)
    notes: list[Skipped] = field(default_factory=list)

    def name(self, files: Iterable[Skipped]) -> None:
        self.unread += files
        self.named = len(self.unread)


class Results(list[T], Generic[T]):
    """A list of answers, one for each readable file; `skipped` names the others.

    `report`, where there is one, also accounts for the files that are no frames.
    """

    def __init__(self, items: Iterable[T] = (), skipped: Iterable[Skipped] = ()) -> None:
        super().__init__(items)
        self.skipped = list(skipped)
        self.report: FileReport | None = None
