"""Side words in English and Vietnamese. The parser and mirroring both find them here, so they agree."""

import re
from collections.abc import Container, Iterator
from itertools import count

from entrep.core.names import normalize_text

LEFT, RIGHT, BOTH = "left", "right", "both"
OPPOSITE = {LEFT: RIGHT, RIGHT: LEFT}

_RIGHT_OF = {"left": "right", "trái": "phải", "trai": "phai", "l": "r", "t": "p", "lt": "rt", "as": "ad"}
_RIGHT_OF |= {"leftward": "rightward", "leftwards": "rightwards"}
# Slips of the hand are listed, since the speller leaves side words alone.
_RIGHT_OF |= {"letf": "rigth", "lfet": "rihgt", "lft": "rght"}
_OTHER = _RIGHT_OF | {right: left for left, right in _RIGHT_OF.items()}
_WORD = re.compile(rf"(?<![^\W_])(?:{'|'.join(_OTHER)})(?![^\W_])", re.IGNORECASE)
_CONTEXT = 24
_HOLE = "\0"

# Uses that name no side. Each holds for both words of a pair, or mirroring would make or unmake a side.
_ENGLISH = r"""
    \b(?:all|was|were|been|be|nothing|none)\ \0(?!\ ?(?:side|ear|-))
  | (?<!the\ )(?<!on\ )(?<!to\ )\0\ (?:in\ place|in\ situ|in\ the|behind|alone|untouched|now|away|up|next\ to
                                       |at\ the|against|angled?|from\ the|after)\b
"""
_VIETNAMESE = r"""
    \b(?:kh[ôo]ng|ko|k|kg|ch[ẳa]ng|ch[ưu]a|c[ầa]n|c[óo]|v[ừu]a|sẽ|nên|đã|vẫn|g[ặa]p|m[ắa]c|nu[ốo]t|ăn|h[íi]t
        |b[ée]|con|em|ch[áa]u|anh|bn|nhân)\ \0
  | (?:^|[,;.]\ ?)\0\ (?:mổ|hút|lấy|cắt|ph[ẫa]u\ thu[ậa]t|sinh\ thi[ếe]t|ch[ụu]p|nh[ậa]p\ vi[ệe]n)\b
  | \0\ (?:ch[ăa]ng|c[âa]y|ng[ưu][ợo]c)\b
"""
# "r/o", "s/p", "B/L", "T-tube", "type T", "2 L/min", "don't".
_LETTER = r"""
    (?:\b[^\W\d_]/|\w['’]|\b[^\W\d_]\.)\0 | \0(?:/[^\W\d_]\b|/min|['’]\w|\.[^\W\d_]\b)
  | \0[\ -](?:tube|shaped?|cell|piece|[ốo]ng\ th[ôo]ng\ ch)\b | \b(?:type|ch[ữu]|[ốo]ng|vitamin|stage)\ \0
  | \0\ ?[=<]\ ?\d
"""
_RADIOTHERAPY = r"(?:\b(?:post|after|prior|previous|for|chemo)|s/p)[\ -]\0"
# The conjunction "as" stands before a word; the ear, in lower case, never does.
_CONJUNCTION = (
    r"\b(?:same|such|well|presenting|described)\ \0\ \w | \0\ (?:well|before|above|an?|the|per|in|of)\b"
)
_NO_SIDE = {
    word: re.compile(pattern, re.IGNORECASE | re.VERBOSE)
    for words, pattern in (
        (("left", "leftward", "leftwards", "letf", "lfet", "lft"), _ENGLISH),
        (("trái", "trai"), _VIETNAMESE),
        (("l", "t"), _LETTER),
        (("lt",), _RADIOTHERAPY),
        (("as",), _CONJUNCTION),
    )
    for left in words
    for word in (left, _RIGHT_OF[left])
}
_WORD_FOLLOWS = re.compile(r" [\w\"']")


def side_words(line: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each word of a normalised line that names a side, with that side."""
    for match in _WORD.finditer(line):
        word, (start, end) = match[0].lower(), match.span()
        if word not in _OTHER:
            continue
        if word in ("as", "ad") and not match[0].isupper() and _WORD_FOLLOWS.match(line, end):
            continue
        # Other side words are masked, so that their lengths do not shift the context.
        before = _WORD.sub("x", line[max(start - 2 * _CONTEXT, 0) : start])[-_CONTEXT:]
        after = line[end : end + _CONTEXT]
        if not _NO_SIDE[word].search(before.replace(_HOLE, "") + _HOLE + after):
            yield match, LEFT if word in _RIGHT_OF else RIGHT


def lines_of(text: str) -> list[str]:
    return [line for line in map(normalize_text, text.splitlines()) if line]


def count_side_words(text: str) -> int:
    return sum(1 for line in lines_of(text) for _ in side_words(line))


def swap_sides(text: str, only: Container[int] | None = None) -> str:
    """Return the text as it would read for the patient's other side. `only` numbers the words to swap."""
    numbers, lines = count(), []
    for line in lines_of(text):
        pieces, done = [], 0
        for match, _ in side_words(line):
            if only is None or next(numbers) in only:
                word = match[0]
                other = _OTHER[word.lower()]
                other = (
                    other.upper() if word.isupper() else other.capitalize() if word[0].isupper() else other
                )
                pieces += [line[done : match.start()], other]
                done = match.end()
        lines.append("".join([*pieces, line[done:]]))
    return "\n".join(lines)
