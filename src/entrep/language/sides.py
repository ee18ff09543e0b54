"""Side words in English and Vietnamese."""

import re

from entrep.core.names import normalize_text

_OTHER = {"left": "right", "trái": "phải", "trai": "phai", "l": "r", "t": "p"}
_OTHER |= {second: first for first, second in _OTHER.items()}
# "không phải" is "is not" and names no side; so too with other words that make "phải" a verb.
_NOT_A_SIDE = r"(?i:\b(?:không|khong|ko|k|chẳng|chưa|chua|cần|có)\s+ph[ảa]i\b)"
# A single capital is a side only alone: not in "T-tube", "T2" or "L/min".
_SIDE = re.compile(
    rf"{_NOT_A_SIDE}|(?P<side>(?i:(?<![^\W_])(?:left|right|tr[áa]i|ph[ảa]i)(?![^\W_])|(?<=\()[lrtp](?=\)))|(?<![\w/-])[LRTP](?![\w/-]))"
)


def swap_sides(text: str) -> str:
    """Return the text as it would read for the patient's other side."""

    def swap(match: re.Match[str]) -> str:
        word = match["side"]
        if word is None:
            return match[0]
        other = _OTHER.get(word.lower(), word)
        return other.upper() if word.isupper() else other.capitalize() if word[0].isupper() else other

    return _SIDE.sub(swap, normalize_text(text))
