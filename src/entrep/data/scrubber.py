"""De-identify free text: remove dates, and the patient IDs and file names that are known.

A text is cut into tokens, which are runs of letters or of digits. An identifier matches any run of whole
tokens that spells it, whatever lies between them and whatever their case or accents. So "BN0501" matches
"bn 05-01", and "123" does not match "41235". Identifiers are looked up by binary search, so their number
hardly matters.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from entrep.core.names import normalize_text
from entrep.data.written_dates import DATE
from entrep.language.ontology import Ontology, Synonyms, built_in

REMOVED = "[removed]"
Span = tuple[int, int]

# With fewer characters, an ID counts only after a word such as "patient".
_MIN_LENGTH = 3
# With fewer digits, a number may well be a counter, a score or a size.
_DISTINCTIVE = 5
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_PART = re.compile(r"[^\s_()\[\]@^|:;,/]+")
_CUE = re.compile(r"\b(?:patient|pt|id|mrn|bn|b[ệe]nh nh[âa]n|m[ãa](?: s[ốo])?)(?: no)?[\s.:#]*$", re.I)
_CUE_LENGTH = 20
_AMOUNT = r"(?:[1-9]\d{0,3}|0)(?:[.,]\d{1,3})?"
_UNIT = (
    r"%|°|(?:[mc]m|m[lg]|mcg|kg|db|k?hz|dapa|(?:day|week|month|year)s?|tu[ổo]i|tu[ầa]n|l[ầa]n"
    r"|(?:ng[àa]y|th[áa]ng|n[ăa]m)(?!\s?\d))\b"
)
_QUANTITY = re.compile(
    rf"(?<![^\W_])(?:{_AMOUNT}(?:\s?[-\u2013x\u00d7/]\s?{_AMOUNT}){{0,2}}\s?(?:{_UNIT})"
    r"|(?:grade|stage|type|score|độ)\s\d(?:[-/]\d\d?)?(?![-/.]?\d))",
    re.I,
)
_DECIMAL = re.compile(r"(?<![\w.,])(?:[1-9]\d{0,2}(?:[.,]\d{3})+|(?:[1-9]\d{0,3}|0)[.,]\d{1,2}|0\.\d+)(?!\d)")


def _key(text: str) -> str:
    """Return the letters and digits, without case or accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold().replace("đ", "d")
    return _NOT_ALPHANUMERIC.sub("", text.lower())


def _is_short_number(key: str) -> bool:
    return key.isdigit() and len(key) < _DISTINCTIVE


def _with_parts(name: str) -> Iterator[str]:
    """A folder or a file is often named by an ID and more: "BN0501 Nguyen Van A"."""
    yield name
    if len(parts := _PART.findall(name)) > 1:
        yield from (part for part in parts if len(part) >= _DISTINCTIVE and any(map(str.isdigit, part)))


def _names_in(path: str) -> Iterable[str]:
    file_name = path.rpartition("/")[2]
    stem, dot, _ = file_name.rpartition(".")
    return (*_with_parts(stem), file_name) if dot else _with_parts(file_name)


@cache
def _clinical_wordings() -> frozenset[tuple[str, ...]]:
    """Return the tokens of each wording of the ontology, also as a plural and as typed without accents."""
    ontology = Ontology([built_in()])
    entries: list[Synonyms] = [*ontology.concepts.values()]
    # Fillers are everyday words, many of them also names, and a reading loses nothing without them.
    entries += [words for role, words in ontology.grammar.items() if role != "filler"]
    texts = [text for entry in entries for text in (*entry.en, *entry.vi, *(f"{en}s" for en in entry.en))]
    wordings = {tuple(_TOKEN.findall(text.casefold())) for text in (*texts, "a")}
    return frozenset(wordings | {tuple(map(_key, wording)) for wording in wordings})


def _starts_sentence(token: re.Match[str]) -> bool:
    return token.string[: token.start()].rstrip()[-1:] in ".:;!?"


def _clinical_spans(tokens: Sequence[re.Match[str]]) -> Iterator[Span]:
    wordings, words = _clinical_wordings(), tuple(token[0].casefold() for token in tokens)
    longest = max(map(len, wordings))
    for first in range(len(words)):
        for last in range(first, min(first + longest, len(words))):
            # Inside a sentence, "Long" and "Lan" are names, though "long" and "lan" are wordings.
            is_name = first == last and tokens[first][0].istitle() and not _starts_sentence(tokens[first])
            if words[first : last + 1] in wordings and not is_name:
                yield tokens[first].start(), tokens[last].end()


def _coverage(spans: Iterable[Span]) -> set[int]:
    return {position for span in spans for position in range(*span)}


class Scrubber:
    """A name that is no patient's ID and no file's name cannot be told from other words, and stays."""

    def __init__(
        self, patients: Iterable[str], file_names: Iterable[str], classes: Iterable[str] = ()
    ) -> None:
        """A file that is named for one of the `classes` is not named for a patient."""
        class_keys = " ".join(map(_key, classes))
        keys: set[str] = set()
        self._exact: set[str] = set()
        for patient in patients:
            for name in _with_parts(patient):
                keys.add(key := self._register(name))
                if key.isdigit():
                    # Spreadsheets and people drop leading zeros.
                    keys.add(key.lstrip("0"))
        for name in {name for path in file_names for name in _names_in(path)}:
            key = self._register(name)
            if len(key) >= _MIN_LENGTH and not _is_short_number(key) and key not in class_keys:
                keys.add(key)
        self._keys = sorted(keys)

    def _register(self, name: str) -> str:
        """Return the key. Where that says too little, the spelling is kept too."""
        if (key := _key(name)).isalpha() or _is_short_number(key):
            self._exact.add(normalize_text(name).casefold())
        return key

    def _is_spelt_alike(self, written: str, key: str) -> bool:
        """Patient 510 is not the score "5/10", and patient Tài is not the word "tại"."""
        if _is_short_number(key):
            return not re.search("[/.,:;]", written) or written in self._exact
        return written.isascii() or not written.isalpha() or written.casefold() in self._exact

    def _matches(self, text: str, tokens: Sequence[re.Match[str]]) -> Iterator[tuple[int, int]]:
        """Yield the first and last token of each run that spells an identifier."""
        keys = [_key(token[0]) for token in tokens]
        for first, token in enumerate(tokens):
            key, start, at = "", token.start(), 0
            for last in range(first, len(tokens)):
                key += keys[last]
                at = bisect_left(self._keys, key, at)
                if at == len(self._keys) or not self._keys[at].startswith(key):
                    break
                if self._keys[at] != key or not self._is_spelt_alike(text[start : tokens[last].end()], key):
                    continue
                if len(key) >= _MIN_LENGTH or _CUE.search(text, max(0, start - _CUE_LENGTH), start):
                    yield first, last

    def _identifying_spans(self, text: str) -> Iterator[Span]:
        quantities = _coverage(match.span() for match in _QUANTITY.finditer(text))
        for date in DATE.finditer(text):
            if not quantities.issuperset(range(*date.span())):
                yield date.span()
        tokens = [*_TOKEN.finditer(text)]
        if not (matches := [*self._matches(text, tokens)]):
            return
        clinical = quantities | _coverage(_clinical_spans(tokens))
        decimals = _coverage(match.span() for match in _DECIMAL.finditer(text))
        for first, last in matches:
            start, end, run = tokens[first].start(), tokens[last].end(), tokens[first : last + 1]
            in_number = _is_short_number(_key(text[start:end])) and not decimals.isdisjoint((start - 1, end))
            if not in_number and not all(token.start() in clinical for token in run):
                yield start, end

    def scrub(self, text: str) -> str:
        """Replace each date and identifier by "[removed]". Clinical wordings and quantities stay."""
        text, kept, done = normalize_text(text), [], 0
        for start, end in sorted(self._identifying_spans(text)):
            if start >= done:
                kept += [text[done:start], REMOVED]
            done = max(done, end)
        return "".join([*kept, text[done:]])

    def scrub_class(self, name: str) -> str:
        """Classes may be numbered, as patients are."""
        scrubbed = self.scrub(name)
        return name if _is_short_number(_key(name)) or REMOVED not in scrubbed else scrubbed
