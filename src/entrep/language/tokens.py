"""Cut English and Vietnamese text into words, in a form that ignores how they were typed."""

import re
import unicodedata
from dataclasses import dataclass

from entrep.core.names import normalize_text

_TONES = "\u0300\u0301\u0303\u0309\u0323"
_TOKEN = re.compile(r"(?P<word>[^\W_]+(?:['’]s\b)?)|(?P<stop>[;!?]|\.(?!\w))|(?P<comma>,)")
_SIGNS = (
    (re.compile(r"n['’]t\b", re.IGNORECASE), " not"),
    (re.compile(r"\(\s*[-−–]\s*\)"), " absent,"),
    (re.compile(r"\s[&+]\s"), " and "),
)
STOP, COMMA = ";", ","


@dataclass(frozen=True)
class TextToken:
    """`folded` has no diacritics. `marked` has them, with the tone last, so "hoá" equals "hóa"."""

    typed: str
    folded: str
    marked: str

    @property
    def is_word(self) -> bool:
        return self.folded not in (STOP, COMMA)


def _token(match: re.Match[str]) -> TextToken:
    typed = match[0]
    if not match["word"]:
        return TextToken(typed, COMMA, COMMA) if match["comma"] else TextToken(typed, STOP, STOP)
    # Some keyboards give the Icelandic eth for the Vietnamese letter.
    letters = unicodedata.normalize("NFKD", typed).casefold().replace("ð", "đ")
    letters = re.sub("['’]", "", letters)
    folded = "".join(c for c in letters if not unicodedata.combining(c)).replace("đ", "d")
    return TextToken(typed, folded or letters, "".join(sorted(letters, key=_TONES.__contains__)))


def tokens(text: str) -> list[TextToken]:
    text = normalize_text(re.sub(r"[\r\n]+", STOP, text))
    for sign, words in _SIGNS:
        text = sign.sub(words, text)
    return [_token(match) for match in _TOKEN.finditer(text)]
