"""What a frame's record says about it: its descriptions, its class and its type."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from entrep.core.labels import Label
from entrep.language.parser import Parser
from entrep.language.statements import ParsedText, Statement
from entrep.language.tokens import tokens


def folded_words(words: Iterable[str]) -> frozenset[str]:
    return frozenset(token.folded for word in words for token in tokens(word) if token.is_word)


def wordings_of(label: Label) -> tuple[str, ...]:
    return label.prompts or (label.name.replace("-", " ").replace("_", " "),)


@dataclass(frozen=True, eq=False)
class ParsedRecord:
    parser: Parser
    texts: tuple[ParsedText, ...]
    conflicts: bool = False

    @classmethod
    def read(
        cls,
        parser: Parser,
        texts: Iterable[str],
        label: Label | None = None,
        kind: str | None = None,
        side: str | None = None,
        overrule: bool = False,
    ) -> "ParsedRecord":
        """Descriptions are read with the frame's organ, so a nose's "polyp" is a nasal polyp."""
        named = [parser.read(wordings_of(label)[0])] if label else []
        organs = {parser.ontology.organ(concept) for s in named for concept in s.present}
        place = "".join(f"; {parser.ontology.name(organ)}" for organ in sorted(filter(None, organs)))
        typed = [parser.read(kind)] if kind else []
        return cls(parser, (*(parser.read(text + place) for text in texts), *named, *typed))

    @cached_property
    def present(self) -> frozenset[str]:
        return frozenset().union(*(statement.present for statement in self.texts))

    @cached_property
    def words(self) -> frozenset[str]:
        return folded_words(word for statement in self.texts for word in statement.other_words)

    @cached_property
    def denied_words(self) -> frozenset[str]:
        return folded_words(word for statement in self.texts for word in statement.denied_words)

    def says(self, concept: str) -> bool | None:
        if concept in self.present:
            return True
        return False if any(self.parser.says(s, concept) is False for s in self.texts) else None

    @cached_property
    def statements(self) -> tuple[Statement, ...]:
        return tuple(statement for text in self.texts for statement in text.statements)

    def fits(self, statement: Statement) -> bool | None:
        said = self.says(statement.concept)
        return said if said is None else said != (statement.certainty == "absent")
