"""Errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class EntrepError(Exception):
    """Bad input or a missing resource. The message is one line: where, what, and what to do."""


class NotFound(EntrepError):
    """Nothing has the requested id."""


class Conflict(EntrepError):
    """Someone changed the thing after the caller last saw it."""


class Refused(EntrepError):
    """The rules do not allow this now."""


class OverQuota(Refused):
    """A quota or a rate limit is used up."""


class StorageError(EntrepError):
    """A database cannot be read or written, as on a full disk."""


class UnreadableFile(EntrepError):
    """One file cannot be used. Work on many files names it and goes on."""

    def __init__(self, path: object, cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def check_count(name: str, count: int) -> None:
    if count < 1:
        raise EntrepError(f"{name} is {count}; it must be at least 1.")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or lists them if none is near."""
    known = list(choices)
    if near := get_close_matches(word.casefold(), known, n=1, cutoff=0.7):
        return f'Did you mean "{near[0]}"?'
    return f"Choose from: {', '.join(known[:12])}{', …' if len(known) > 12 else ''}."


def first_line(error: BaseException) -> str:
    """Return a dependency's error as one line."""
    # Matched by name, since importing pydantic would slow every command's start.
    if type(error).__name__ == "ValidationError":
        detail = error.errors()[0]  # type: ignore[attr-defined]
        message = detail["msg"].removeprefix("Value error, ")
        cause = "unknown setting" if detail["type"] == "extra_forbidden" else message
        place = ".".join(map(str, detail["loc"]))
        return f"{place}: {cause}" if place else cause
    if reason := getattr(error, "strerror", None):
        return str(reason).lower()
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)
