"""What the parser returns: statements, and the terms that show how a text was read."""

from dataclasses import dataclass
from typing import Literal

Certainty = Literal["present", "absent", "suspected", "past"]
PHRASE = "phrase:"


def phrase_words(phrase: str) -> frozenset[str]:
    return frozenset(phrase.removeprefix(PHRASE).split())


@dataclass(frozen=True)
class Statement:
    """A finding or state with its own site, side, grades and certainty.

    `concept` is anatomy for a bare "left ear", and starts with `PHRASE` for words outside the ontology.
    """

    concept: str
    site: str | None = None
    side: str | None = None
    grades: tuple[str, ...] = ()
    certainty: Certainty = "present"


@dataclass(frozen=True)
class Term:
    """`words` are those typed, and are empty for a term that only follows from the others.

    Findings and states of one `clause` are alternatives.
    """

    concept: str
    name: str
    negated: bool = False
    words: str = ""
    corrected: bool = False
    site: str | None = None
    side: str | None = None
    grades: tuple[str, ...] = ()
    certainty: Certainty = "present"
    clause: int = 0

    def __str__(self) -> str:
        return f"not {self.name}" if self.negated else self.name


@dataclass(frozen=True)
class ParsedText:
    """What a text says. `clauses` is an "and" of "or"s, and `present` holds all that is affirmed or implied.

    `other_words` are outside the ontology, and `phrases` are their affirmed runs. `text` is one English
    wording for every way to say it, without what is denied, since a text encoder reads "no wax" as wax.
    """

    terms: tuple[Term, ...]
    present: frozenset[str]
    other_words: tuple[str, ...]
    denied_words: tuple[str, ...]
    text: str
    typed: str
    clauses: tuple[tuple[Statement, ...], ...] = ()
    phrases: tuple[str, ...] = ()

    @property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(statement for clause in self.clauses for statement in clause)
