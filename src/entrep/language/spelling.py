"""Typo correction by optimal string alignment (OSA) distance, which never changes a real word.

A real word is an English one in pyspellchecker's dictionary, or any well-formed Vietnamese syllable.
"""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA
from spellchecker import SpellChecker

LETTERS_FOR_ONE_TYPO, _LETTERS_FOR_TWO = 5, 10
_MIN_LETTERS = 3
# Onset, rhyme and coda, without diacritics.
_SYLLABLE = re.compile(
    r"(?:ngh?|[cgknpt]h|tr|gi|qu|[bcdghklmnprstvx])?"
    r"(?:(?:a|e|i|o|u|y|ie|ye|oa|oe|oo|ua|ue|uo|uy|uye)(?:ch|ng|nh|[cmnpt])?"
    r"|a[iouy]|e[ou]|i[au]|[iy]eu|oa[ioy]|oeo|oi|u[iu]|uay|uo[iu]|uy[au])"
)
# Medical words that the dictionary lacks can differ by just these parts: otosis, adductor, myringotomy.
_MORPHEME = re.compile(
    r"^(?:hypo|hyper|ab(?=d)|ad(?=d)|in(?:tra|fra|ter))|(?:itis|osis|oma|ectomy|otomy|ostomy)$"
)


@cache
def _english_words() -> SpellChecker:
    return SpellChecker(language="en")


def is_english(folded: str) -> bool:
    return folded in _english_words()


def _same_morphemes(typed: str, word: str) -> bool:
    ours, theirs = _MORPHEME.findall(typed), _MORPHEME.findall(word)
    return not ours or not theirs or ours == theirs


class Speller:
    def __init__(self, vocabulary: Iterable[str]) -> None:
        # A typo keeps the first letter, or "abnormal" would be near "normal".
        self._by_initial: dict[str, list[str]] = defaultdict(list)
        for word in sorted(vocabulary):
            self._by_initial[word[0]].append(word)
        self.corrections = lru_cache(maxsize=65_536)(self._corrections)

    def _corrections(self, folded: str) -> tuple[str, ...]:
        """Return the nearest words of the vocabulary, or none if the word is a real one."""
        if len(folded) < _MIN_LETTERS or not folded.isalpha() or _SYLLABLE.fullmatch(folded):
            return ()
        limit = 2 if len(folded) >= _LETTERS_FOR_TWO else 1
        choices = self._by_initial.get(folded[0], [])
        for form in dict.fromkeys([folded, folded.removesuffix("s")]):
            hits = process.extract(form, choices, scorer=OSA.distance, score_cutoff=limit, limit=None)
            hits = [hit for hit in hits if _same_morphemes(form, hit[0])]
            if hits and not is_english(folded):
                return tuple(word for word, distance, _ in hits if distance == hits[0][1])
        return ()
