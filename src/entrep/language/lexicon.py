"""Dictionary matching of the ontology's wordings: a trie, and the longest matches that cover a text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from entrep.language.ontology import SHORT, Ontology
from entrep.language.sides import OPPOSITE
from entrep.language.spelling import LETTERS_FOR_ONE_TYPO, Speller, is_english
from entrep.language.tokens import TextToken, tokens

_PLURALS = (("s", ""), ("es", ""), ("ies", "y"))
_INFLECTION = re.compile("(?:ing|ed|es|s|e)$")
_MIN_STEM = 5


@dataclass(frozen=True)
class Sense:
    """One meaning of a wording: concepts and grammar roles, of which only shorthand has several."""

    marked: tuple[str, ...]
    language: str
    meanings: tuple[str, ...]
    is_role: bool = False
    denied: bool = False
    is_size: bool = False
    is_vague: bool = False
    is_incidental: bool = False
    in_capitals: bool = False
    from_extension: bool = False


@dataclass(frozen=True)
class LexiconMatch:
    """Tokens with what they may mean. A sign and an unknown word have no senses."""

    tokens: Sequence[TextToken]
    senses: Sequence[Sense] = ()
    corrected: bool = False

    @property
    def typed(self) -> str:
        return " ".join(token.typed for token in self.tokens)


@dataclass
class _Node:
    senses: list[Sense] = field(default_factory=list)
    children: dict[str, "_Node"] = field(default_factory=dict)


def _singulars(token: TextToken) -> list[str]:
    word = token.folded
    is_long = len(word) > 3 or (len(word) == 3 and token.typed[:2].isupper() and token.typed[2] == "s")
    return [
        word.removesuffix(plural) + single for plural, single in _PLURALS if is_long and word.endswith(plural)
    ]


def _other_inflections(word: str) -> list[str]:
    """Return the other forms of what may be an English verb: "occupy" gives "occupying" and "occupied"."""
    stem = _INFLECTION.sub("", word)
    stems = (stem, stem.removesuffix("i") + "y") if stem.endswith("i") else (stem,)
    return [
        stem + ending
        for stem in stems
        for ending in ("ing", "ed", "es", "s", "e", "")
        if len(stem) >= _MIN_STEM
    ]


def _language(wording: str) -> str:
    return SHORT if wording.isupper() else "en" if wording.isascii() else "vi"


class Lexicon:
    def __init__(self, ontology: Ontology) -> None:
        self._root = _Node()
        self._needs_marks = {tuple(token.marked for token in tokens(w)) for w in ontology.needs_marks}
        self._words: set[str] = set()
        self._spelt_out: set[str] = set()
        for name, concept in ontology.concepts.items():
            for language in ("en", "vi", SHORT):
                for wording in getattr(concept, language):
                    self._add(
                        wording,
                        language,
                        (name,),
                        from_extension=(name, wording) in ontology.extensions,
                        is_vague=wording in concept.vague,
                        is_incidental=wording in concept.incidental,
                    )
            for wording in concept.denials:
                self._add(wording, _language(wording), (name,), denied=True)
            for wording in concept.sizes:
                self._add(wording, "vi" if wording in concept.vi else "en", (name,), is_size=True)
        for wording, meanings in ontology.shorthand.items():
            self._add(wording, _language(wording), meanings)
        for role, words in ontology.grammar.items():
            for language in ("en", "vi"):
                for wording in getattr(words, language):
                    self._add(wording, language, (role,), is_role=True)
        self._speller = Speller(self._spelt_out)

    def _add(self, wording: str, language: str, meanings: tuple[str, ...], **flags: bool) -> None:
        words, node = tokens(wording), self._root
        if not words or not all(word.is_word for word in words):
            return
        for word in words:
            node = node.children.setdefault(word.folded, _Node())
            self._words.add(word.folded)
            if language != SHORT and not word.side:
                self._spelt_out.add(word.folded)
        if flags.get("is_size"):
            node.senses[:] = [sense for sense in node.senses if sense.meanings != meanings]
        marked = tuple(word.marked for word in words)
        node.senses.append(Sense(marked, language, meanings, in_capitals=wording.isupper(), **flags))

    def _forms(self, token: TextToken) -> list[tuple[str, bool, bool]]:
        """Return the words that a token may be, with whether each is inflected and whether it is a typo."""
        if not token.is_word:
            return []
        forms = [(token.folded, False, False), *((word, True, False) for word in _singulars(token))]
        known = [form for form in forms if form[0] in self._words]
        if not known:
            inflected = [word for word in _other_inflections(token.folded) if word in self._spelt_out]
            known = [(word, True, False) for word in inflected[:1] if is_english(token.folded)]
        return known or [(word, False, True) for word in self._speller.corrections(token.folded)]

    def _fits(self, sense: Sense, words: Sequence[TextToken], typos: int) -> bool:
        """Diacritics are trusted where they are typed, and sides are what `side_words` says they are."""
        wrong = sum(w.marked not in (w.folded, m) for w, m in zip(words, sense.marked, strict=True))
        if sense.marked in self._needs_marks and sense.marked != tuple(word.marked for word in words):
            return False
        names_side = any(meaning in OPPOSITE for meaning in sense.meanings)
        return wrong <= typos and (sense.from_extension or names_side == any(word.side for word in words))

    def _starting_at(
        self, text: Sequence[TextToken], forms: Sequence[list[tuple[str, bool, bool]]], start: int
    ) -> Iterator[LexiconMatch]:
        paths = [(self._root, False, 0)]
        for end in range(start + 1, len(text) + 1):
            paths = [
                (node.children[word], plural or is_plural, typos + is_typo)
                for node, plural, typos in paths
                for word, is_plural, is_typo in forms[end - 1]
                if word in node.children
            ]
            if not paths:
                return
            words = text[start:end]
            found = [
                (sense, plural, typos)
                for node, plural, typos in paths
                for sense in node.senses
                if self._fits(sense, words, typos) and not (plural and sense.language == "vi")
            ]
            senses = [sense for sense, plural, _ in found if not plural] or [sense for sense, *_ in found]
            corrected = any(typos for *_, typos in found)
            if corrected:
                # Halfway between "abducted" and "adducted", a guess could give the opposite.
                unsure = len({sense.marked for sense in senses}) > 1 < len({s.meanings for s in senses})
                if unsure or sum(len(word.folded) for word in words) < LETTERS_FOR_ONE_TYPO:
                    continue
            if senses:
                yield LexiconMatch(words, senses, corrected)

    def matches(self, text: Sequence[TextToken]) -> list[LexiconMatch]:
        """Cover the most words, with the fewest wordings, corrections and then words of grammar."""
        forms = [self._forms(token) for token in text]
        costs = [(0, 0, 0, 0)] * (len(text) + 1)
        chosen = [LexiconMatch([token]) for token in text]
        for start in reversed(range(len(text))):
            unknown, count, corrections, grammar = costs[start + 1]
            costs[start] = unknown + 1, count, corrections, grammar
            for match in self._starting_at(text, forms, start):
                unknown, count, corrections, grammar = costs[start + len(match.tokens)]
                grammar += len(match.tokens) == 1 and any(sense.is_role for sense in match.senses)
                if (cost := (unknown, count + 1, corrections + match.corrected, grammar)) <= costs[start]:
                    costs[start], chosen[start] = cost, match
        matches, start = [], 0
        while start < len(text):
            matches.append(chosen[start])
            start += len(chosen[start].tokens)
        return matches
