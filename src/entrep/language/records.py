"""What a frame's record says about it: its descriptions, its class and its type."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from entrep.core.labels import Label
from entrep.language.implications import affirmed_concepts
from entrep.language.ontology import Ontology
from entrep.language.parser import Parser
from entrep.language.sides import BOTH, OPPOSITE
from entrep.language.statements import PHRASE, ParsedText, Statement, phrase_words
from entrep.language.tokens import tokens


def folded_words(words: Iterable[str]) -> frozenset[str]:
    return frozenset(token.folded for word in words for token in tokens(word) if token.is_word)


def wordings_of(label: Label) -> tuple[str, ...]:
    return label.prompts or (label.name.replace("-", " ").replace("_", " "),)


def _asserted(text: ParsedText) -> Iterator[Statement]:
    """A description's "polyp or cyst" asserts neither."""
    for clause in text.clauses:
        for statement in clause:
            is_open = (
                len(clause) > 1 and statement.certainty == "present" and statement.concept != statement.site
            )
            yield replace(statement, certainty="suspected") if is_open else statement


def _in_view(statement: Statement, organ: str, ontology: Ontology) -> bool:
    if statement.site is None:
        return True
    parts = ontology.implied([statement.site])
    return organ in parts or any(organ in ontology.concepts[part].seen_from for part in parts)


def _on_side(
    statements: Sequence[Statement], side: str, overrule: bool, ontology: Ontology
) -> tuple[list[Statement], bool]:
    """Return what concerns a frame of this side, and whether the description names only the other."""
    other = OPPOSITE[side]
    # A septum bends to the right whichever nostril it is seen from.
    directed = [s for s in statements if ontology.is_direction(s.concept)]
    placed = [s for s in statements if s not in directed]
    conflicts = {s.side for s in placed} - {None} == {other}
    if conflicts and overrule:
        placed = [replace(s, side=None) for s in placed if s.concept != other]
    kept = [s for s in placed if s.side != other]
    return [*(replace(s, side=s.side or side) for s in kept), *directed], conflicts


@dataclass(frozen=True, eq=False)
class ParsedRecord:
    """`conflicts` is True where a description is about another organ or side than the frame's."""

    parser: Parser
    statements: tuple[Statement, ...]
    conflicts: bool = False
    organ: str | None = None
    side: str | None = None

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
        """Keep what concerns the frame's own organ and side, where those are known.

        With `overrule`, a description that names only the other side is taken to be about this frame.
        """
        ontology = parser.ontology
        named = parser.read(wordings_of(label)[0]).statements if label else ()
        organs = {ontology.organ(s.site) for s in named if s.site}
        organ = min(filter(None, organs)) if len(organs) == 1 else None
        side = next((s.side for s in named if s.side in OPPOSITE), side)
        # One view of a larynx or a throat shows both of its sides.
        side = side if side in OPPOSITE and (organ is None or ontology.concepts[organ].paired) else None
        statements, conflicts = list[Statement](), False
        for text in texts:
            said = list(_asserted(parser.read(text, organ)))
            kept = [s for s in said if organ is None or _in_view(s, organ, ontology)]
            conflicts |= bool(said) and not kept
            if side:
                kept, is_other_side = _on_side(kept, side, overrule, ontology)
                conflicts |= is_other_side
            statements += kept
        stated = [*named, *(parser.read(kind, organ).statements if kind else ())]
        statements += [replace(s, side=s.side or side) for s in stated]
        if side and not stated:
            statements.append(Statement(side, side=side))
        return cls(parser, tuple(dict.fromkeys(statements)), conflicts, organ, side)

    @cached_property
    def present(self) -> frozenset[str]:
        """All that the record affirms. Of sides and organs it holds only the frame's own."""
        ontology = self.parser.ontology
        affirmed = affirmed_concepts(self.statements, ontology)
        foreign = {OPPOSITE[self.side], BOTH} if self.side else set()
        organs = ontology.organs - {self.organ} if self.organ else frozenset[str]()
        return affirmed - foreign - organs

    @cached_property
    def words(self) -> frozenset[str]:
        """The words from outside the ontology that it affirms."""
        phrases = (
            s.concept for s in self.statements if s.concept.startswith(PHRASE) and s.certainty == "present"
        )
        return frozenset().union(*map(phrase_words, phrases))
