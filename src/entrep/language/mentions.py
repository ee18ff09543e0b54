"""Word-sense disambiguation: what each matched wording means, given its neighbours and the nearest organ."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from entrep.language.lexicon import LexiconMatch, Sense
from entrep.language.ontology import ABNORMAL, HYPERTROPHY, NORMAL, SHORT, Ontology
from entrep.language.sides import BOTH
from entrep.language.spelling import is_english
from entrep.language.tokens import COLON, COMMA, STOP

GRAMMAR, UNKNOWN = "grammar", "unknown"
OBSERVED = ("findings", "states")
_PUNCTUATION = (STOP, COMMA, COLON)
_NEIGHBOURS = 3
# These may stand between an adjective and its noun: "thick nasal mucus", "lots of wax".
_ADJECTIVE_OR_OF = re.compile(r"of|\w+(?:nasal|ngeal)|nasal|septal|aural", re.IGNORECASE)


@dataclass
class Mention:
    """A concept, a grammar role or an unknown word, as `kind` says.

    `leads` is True for a word that stands before what it qualifies, as in English, False for one that
    follows it, as in Vietnamese, and None for a number. `linked` is True after a preposition.
    """

    meaning: str
    kind: str
    typed: str = ""
    leads: bool | None = None
    corrected: bool = False
    denied: bool = False
    is_size: bool = False
    is_incidental: bool = False
    linked: bool = False

    @property
    def role(self) -> str | None:
        return self.meaning if self.kind == GRAMMAR else None

    @property
    def is_observed(self) -> bool:
        return self.kind in OBSERVED

    @property
    def is_place(self) -> bool:
        return self.kind in ("anatomy", "sides")


class SenseChooser:
    """Reads one text. `organ` is that of the frame which it describes, if that is known."""

    def __init__(self, matches: Sequence[LexiconMatch], ontology: Ontology, organ: str | None) -> None:
        self._matches, self._ontology, self._frame_organ = matches, ontology, organ
        words = [token for match in matches for token in match.tokens if token.is_word]
        self._has_marks = any(word.marked != word.folded for word in words)
        self._all_capitals = all(word.typed == word.typed.upper() for word in words)
        votes = [self._language_of(match) for match in matches]
        self._languages = {"vi"} if self._has_marks and "en" not in votes else set(votes) - {None}
        self._organs = self._nearest_organs()
        self._chosen: list[Sense | None] = []

    def _language_of(self, match: LexiconMatch) -> str | None:
        languages = {sense.language for sense in match.senses}
        if len(languages) != 1 or SHORT in languages:
            return None
        # "Man" and "day" are also Vietnamese words without their marks.
        doubtful = len(match.tokens) == 1 and "vi" in languages and is_english(match.tokens[0].marked)
        return None if doubtful else min(languages)

    def _concept(self, sense: Sense | None) -> str | None:
        return None if sense is None or sense.is_role else sense.meanings[-1]

    def _kind(self, sense: Sense | None) -> str | None:
        return self._ontology.kind.get(self._concept(sense) or "")

    def _organ(self, sense: Sense) -> str | None:
        return self._ontology.organ(sense.meanings[-1]) if self._kind(sense) else None

    def _is_weak(self, sense: Sense) -> bool:
        """Anything can bulge or be cloudy, so such a word is no evidence of its usual organ."""
        concept = self._kind(sense) and self._ontology.concepts[sense.meanings[-1]]
        return sense.is_vague or bool(concept and concept.site and concept.quality)

    def _nearest_organs(self) -> list[str | None]:
        """Prefer an organ that is named between the same two marks, then an earlier one, then a later one."""
        named: list[str | None] = []
        for match in self._matches:
            organs = {None if self._is_weak(sense) else self._organ(sense) for sense in match.senses}
            named.append(organs.pop() if len(organs) == 1 else None)

        def carried(order: range, stops: Sequence[str]) -> list[str | None]:
            result, organ = list[str | None]([None] * len(named)), None
            for n in order:
                organ = None if self._matches[n].tokens[0].meaning in stops else named[n] or organ
                result[n] = organ
            return result

        forward, backward = range(len(named)), range(len(named) - 1, -1, -1)
        ways = [carried(order, stops) for stops in (_PUNCTUATION, ()) for order in (forward, backward)]
        return [a or b or c or self._frame_organ or d for a, b, c, d in zip(*ways, strict=True)]

    def _next_kinds(self, n: int) -> set[str | None]:
        return {self._kind(sense) for match in self._matches[n + 1 : n + 2] for sense in match.senses}

    def _names_structure(self, n: int) -> bool:
        """One match may also hold a structure's size, as "amidan to" does."""
        concepts = [
            s.meanings[-1] for match in self._matches[n : n + 1] for s in match.senses if self._kind(s)
        ]
        sized = (self._ontology.within(c, HYPERTROPHY) and self._ontology.site(c) for c in concepts)
        return "anatomy" in self._next_kinds(n - 1) or any(sized)

    def _is_thing(self, sense: Sense | None) -> bool:
        concept = str(self._concept(sense))
        is_lesion = concept == ABNORMAL
        return is_lesion or (self._kind(sense) == "findings" and not self._ontology.is_quality(concept))

    def _qualifies_thing(self, n: int, sense: Sense) -> bool:
        """In "thick mucus" and "dịch nhầy đục" the adjective is the mucus's, not a finding of its own."""
        if sense.language == "en" or self._matches[n].typed.lower() in self._ontology.amounts:
            beside = [
                next(
                    (s for s in match.senses if self._kind(s) == "modifiers"), next(iter(match.senses), None)
                )
                for match in self._matches[n + 1 : n + 1 + _NEIGHBOURS]
                if not _ADJECTIVE_OR_OF.fullmatch(match.typed)
            ]
        else:
            beside = self._chosen[: -_NEIGHBOURS - 1 : -1]
        return self._is_thing(next((other for other in beside if self._kind(other) != "modifiers"), None))

    def _out_of_place(self, n: int, sense: Sense) -> int:
        """Score a sense by its neighbours: below zero where they call for it."""
        following = self._matches[n + 1].senses if n + 1 < len(self._matches) else ()
        kind, meaning, upcoming = self._kind(sense), sense.meanings[-1], self._next_kinds(n)
        if meaning == "preposition":
            return -2 if upcoming & {"anatomy", "sides"} and "findings" not in upcoming else 0
        if kind == "anatomy" and "sides" in upcoming:
            return -3
        if meaning == "cause":
            return -2 if any(self._is_thing(s) or self._is_diagnosis(s) for s in following) else 1
        if meaning == "done":
            is_unknown = any(m.tokens[0].is_word and not m.senses for m in self._matches[n + 1 : n + 2])
            operations = (self._ontology.is_operation(s.meanings[-1]) for s in following if self._kind(s))
            return -3 if any(operations) else -2 if "findings" in upcoming or is_unknown else 1
        if meaning == NORMAL and not sense.is_role and sense.language == "vi":
            # Without marks, "niem mac hong" is "pink mucosa" at the end and "throat mucosa" before a finding.
            return 1 if following else -1 if len(sense.marked) > 1 else 0
        if kind == "modifiers":
            if self._qualifies_thing(n, sense):
                return -1
            is_grade = (
                self._ontology.is_severity(meaning) or self._ontology.concepts[meaning].quality is False
            )
            return -1 if is_grade and self._follows_finding() else 0
        return 0

    def _is_diagnosis(self, sense: Sense) -> bool:
        return self._kind(sense) == "findings" and bool(self._organ(sense)) and not self._is_weak(sense)

    def _follows_finding(self) -> bool:
        for sense in self._chosen[: -2 * _NEIGHBOURS - 1 : -1]:
            if sense is None or (sense.is_role and sense.meanings[0] not in ("filler", "preposition")):
                return False
            if self._kind(sense) == "findings":
                return True
        return False

    def _penalty(self, n: int, sense: Sense) -> tuple[int, ...]:
        words, organ, near = self._matches[n].tokens, self._organ(sense), self._organs[n]
        inside = 0 < n < len(self._matches) - 1 and self._matches[n + 1].tokens[0].is_word
        capitals = words[0].typed.isupper() and not self._all_capitals
        exact = tuple(word.marked for word in words) == sense.marked
        short = sense.language == SHORT
        # "IT" is a turbinate, and "it" is not.
        is_word = any(other.is_role and other.language == "en" for other in self._matches[n].senses)
        return (
            not sense.from_extension,
            short and not capitals and (inside or is_word),
            self._has_marks and not exact,
            not short and bool(self._languages) and sense.language not in self._languages,
            bool(organ and near and organ != near),
            not short,
            short and sense.in_capitals != words[0].typed.isupper(),
            self._out_of_place(n, sense),
            sense.is_role,
            not (organ and organ == near),
            not short and not self._languages and not exact,
            not organ,
            sense.is_vague,
            self._kind(sense) == "modifiers",
        )

    def _choose(self, n: int) -> Sense | None:
        match = self._matches[n]
        if not match.senses:
            return None
        sense = match.senses[0]
        if len(match.senses) > 1:
            sense = min(match.senses, key=lambda sense: self._penalty(n, sense))
        if len(match.tokens) > 1 and not sense.is_vague:
            return sense
        foreign = (
            len(match.tokens) == 1
            and self._languages == {"en"}
            and sense.language == "vi"
            and is_english(match.tokens[0].marked)
        )
        misplaced = self._is_weak(sense) and self._organs[n] not in (None, self._organ(sense))
        return None if foreign or misplaced else sense

    def _mentions_of(self, match: LexiconMatch, sense: Sense | None) -> Iterator[Mention]:
        kinds, first = self._ontology.kind, match.tokens[0]
        if sense is None:
            meaning = first.meaning or " ".join(token.folded for token in match.tokens)
            kind = UNKNOWN if first.is_word else kinds.get(meaning, GRAMMAR)
            yield Mention(meaning, kind, match.typed)
            return
        language = sense.language
        if language == SHORT:
            letters = {"t": "vi", "p": "vi", "l": "en", "r": "en"}
            language = letters.get(first.folded, "vi" if self._languages == {"vi"} else "en")
        for meaning in sense.meanings:
            kind = GRAMMAR if sense.is_role else kinds.get(meaning, GRAMMAR)
            flags = match.corrected, sense.denied, sense.is_size, sense.is_incidental
            yield Mention(meaning, kind, match.typed, language == "en", *flags)

    def mentions(self) -> list[Mention]:
        """Fillers are left out, and a preposition only marks the place that follows it."""
        mentions: list[Mention] = []
        linked = False
        for n, match in enumerate(self._matches):
            self._chosen.append(sense := self._choose(n))
            for mention in self._mentions_of(match, sense):
                if mention.role == "pair" and self._names_structure(n + 1):
                    mention.meaning, mention.kind, mention.leads = BOTH, "sides", True
                if mention.role == "preposition":
                    linked = True
                elif mention.role not in ("filler", "pair"):
                    mention.linked = linked and mention.kind != GRAMMAR
                    linked &= mention.kind in ("sides", "modifiers", UNKNOWN)
                    linked |= (
                        mention.kind == "modifiers" and self._ontology.concepts[mention.meaning].transitive
                    )
                    mentions.append(mention)
        return mentions
