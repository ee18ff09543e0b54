"""Dictionary matching of the ontology's wordings: longest match, tolerant of diacritics and typos (OSA)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rapidfuzz import process
from rapidfuzz.distance import OSA

from entrep.language.ontology import Ontology
from entrep.language.tokens import TextToken, tokens

_LETTERS_FOR_ONE_TYPO, _LETTERS_FOR_TWO = 5, 10
_SYLLABLES_FOR_A_WRONG_MARK = 3
_SHORT = "short"


@dataclass(frozen=True)
class Sense:
    """One meaning of a wording: a concept, its denial, or a `role` in the grammar."""

    marked: tuple[str, ...]
    language: str
    concept: str | None = None
    denied: bool = False
    role: str | None = None


@dataclass(frozen=True)
class LexiconMatch:
    """Tokens with what they mean. `sense` is None for punctuation and for an unknown word."""

    tokens: Sequence[TextToken]
    sense: Sense | None = None
    corrected: bool = False

    @property
    def typed(self) -> str:
        return " ".join(token.typed for token in self.tokens)


@dataclass(frozen=True)
class _Match:
    start: int
    end: int
    senses: Sequence[Sense] = ()
    corrected: bool = False


def _singulars(word: str) -> Iterator[str]:
    yield word
    if len(word) > 3:
        yield from (word.removesuffix(ending) for ending in ("s", "es") if word.endswith(ending))


class Lexicon:
    def __init__(self, ontology: Ontology) -> None:
        self._ontology = ontology
        self._senses: dict[tuple[str, ...], list[Sense]] = defaultdict(list)
        for name, concept in ontology.concepts.items():
            for language in ("en", "vi", _SHORT):
                for wording in getattr(concept, language):
                    self._add(wording, language, concept=name)
            for wording in concept.denials:
                self._add(wording, "en" if wording.isascii() else "vi", concept=name, denied=True)
        for role, words in ontology.grammar.items():
            for language in ("en", "vi"):
                for wording in getattr(words, language):
                    self._add(wording, language, role=role)
        self._longest = max(map(len, self._senses))
        self._words = {word for key in self._senses for word in key}
        # A typo keeps the first letter and the number of words, or "abnormal" would be near "normal".
        self._near: dict[tuple[str, int], list[str]] = defaultdict(list)
        for key, senses in self._senses.items():
            if any(sense.language != _SHORT for sense in senses):
                self._near[key[0][0], len(key)].append(" ".join(key))

    def _add(self, wording: str, language: str, **meaning: Any) -> None:
        if words := [token for token in tokens(wording) if token.is_word]:
            sense = Sense(tuple(word.marked for word in words), language, **meaning)
            self._senses[tuple(word.folded for word in words)].append(sense)

    def _exact(self, words: Sequence[TextToken]) -> tuple[list[Sense], bool]:
        """Diacritics are trusted where they are typed. Also say whether one had to be corrected."""
        for last in _singulars(words[-1].folded):
            senses = self._senses.get((*(word.folded for word in words[:-1]), last), [])
            if last != words[-1].folded:
                senses = [sense for sense in senses if sense.language == "en"]
            wrong = [
                sum(w.marked not in (w.folded, marked) for w, marked in zip(words, sense.marked, strict=True))
                for sense in senses
            ]
            if wrong and min(wrong) <= (len(words) >= _SYLLABLES_FOR_A_WRONG_MARK):
                return [s for s, n in zip(senses, wrong, strict=True) if n == min(wrong)], bool(min(wrong))
        return [], False

    def _mistyped(self, words: Sequence[TextToken]) -> list[Sense]:
        text = " ".join(word.folded for word in words)
        known = all(any(form in self._words for form in _singulars(word.folded)) for word in words)
        if known or len(text) < _LETTERS_FOR_ONE_TYPO or any(c.isdigit() for c in text):
            return []
        limit = 2 if len(words) == 1 and len(text) >= _LETTERS_FOR_TWO else 1
        choices = self._near.get((text[0], len(words)), [])
        for form in _singulars(text):
            hits = process.extract(form, choices, scorer=OSA.distance, score_cutoff=limit, limit=None)
            hits = [hit for hit in hits if hit[0].startswith("hyper") <= (not text.startswith("hypo"))]
            senses = [s for key, n, _ in hits if n == hits[0][1] for s in self._senses[tuple(key.split())]]
            if senses:
                # Halfway between "abducted" and "adducted", a guess could give the opposite.
                return senses if len({(s.concept, s.denied, s.role) for s in senses}) == 1 else []
        return []

    def _matches(self, text: Sequence[TextToken]) -> list[_Match]:
        """Cover the most words, with the fewest wordings and then the fewest corrections."""
        best: list[tuple[tuple[int, int, int], _Match]] = [((0, 0, 0), _Match(0, 0))]
        for end in range(1, len(text) + 1):
            unknown, count, corrections = best[end - 1][0]
            options = [((unknown + 1, count, corrections), _Match(end - 1, end))]
            for start in range(end - 1, max(end - self._longest, 0) - 1, -1):
                if not text[start].is_word:
                    break
                senses, corrected = self._exact(text[start:end])
                if not senses:
                    senses, corrected = self._mistyped(text[start:end]), True
                if senses:
                    unknown, count, corrections = best[start][0]
                    cost = unknown, count + 1, corrections + corrected
                    options.append((cost, _Match(start, end, senses, corrected)))
            best.append(min(options, key=lambda option: option[0]))
        matches, end = [], len(text)
        while end:
            matches.append(best[end][1])
            end = best[end][1].start
        return matches[::-1]

    def spans(self, text: str) -> list[LexiconMatch]:
        """Where a wording has several senses, the rest of the text decides."""
        ontology, words = self._ontology, tokens(text)
        matches = self._matches(words)
        unambiguous = [match.senses[0] for match in matches if len(match.senses) == 1]
        organs = {ontology.organ(sense.concept) for sense in unambiguous if sense.concept} - {None}
        languages = {sense.language for sense in unambiguous} - {_SHORT}
        has_marks = any(word.marked != word.folded for word in words)

        def penalty(sense: Sense, match: _Match, after_finding: bool) -> tuple[bool, ...]:
            matched = words[match.start : match.end]
            inside = match.start > 0 and match.end < len(words) and words[match.end].is_word
            capitals = matched[0].typed.isupper() and not text.isupper()
            exact = tuple(word.marked for word in matched) == sense.marked
            organ = sense.concept and ontology.organ(sense.concept)
            return (
                sense.language == _SHORT and inside and not capitals,
                has_marks and not exact,
                bool(organ and organs and organ not in organs),
                sense.language != _SHORT and bool(languages) and sense.language not in languages,
                sense.language != _SHORT,
                not (after_finding and sense.concept and ontology.kind[sense.concept] == "modifiers"),
                sense.concept is None,
                not exact,
            )

        spans: list[LexiconMatch] = []
        after_finding = False
        for match in matches:
            sense = min(match.senses, key=lambda s: penalty(s, match, after_finding), default=None)
            spans.append(LexiconMatch(words[match.start : match.end], sense, match.corrected))
            after_finding |= bool(sense and sense.concept and ontology.kind[sense.concept] == "findings")
            after_finding &= words[match.start].is_word
        return spans
