"""Cut English and Vietnamese text into words, in a form that ignores how they were typed."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache

from entrep.language.numbers import GRADE, MEASURE, grade_of
from entrep.language.sides import lines_of, side_words

STOP, COMMA, COLON = ";", ",", ":"
_TONES = "\u0300\u0301\u0303\u0309\u0323"
_TOKEN = re.compile(
    rf"""
    (?P<measure>{MEASURE}) | (?P<grade>{GRADE})
  | (?P<word>[^\W\d_]/[^\W\d_](?![^\W_]) | \d/\d\b | [^\W_]+?(?=n['’]t\b) | n['’]t\b | [^\W_]+(?:['’]s\b)?)
  | (?P<minus>\(\ ?[-−–]\ ?\)) | (?P<plus>\(\ ?\+\ ?\)|\+(?=\ ?(?:[,;.)]|$)))
  | (?P<doubt>\?+(?=\w)|(?<![\w)])\?+(?=\ \w)) | (?P<question>\?+)
  | (?P<comma>,|(?<=\ )[-–—](?=\ )|[-=]+>|[→|•]) | (?P<than>[<>]=?|[≥≤]|(?<=\b[lrtp])=(?=[lrtp]\b))
  | (?P<colon>[:=]) | (?P<link>[&+]|(?<!\bw)/)
  | (?P<stop>[;!]|(?<!\bvs)(?<!\bapprox)(?<!\bant)(?<!\bpost)(?<!\binf)(?<!\bbilat)(?<!\bsusp)(?<!^[lr])
             (?<!\b[lr]t)\.(?!\d|(?<=\b\w\.)\w\b)|(?<=\b[lr]t)\.(?=\ (?-i:[A-Z][a-z])))
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Each sign stands for grammar, or for punctuation.
_SIGNS = {
    "measure": ("filler",),
    "minus": ("negation_after", COMMA),
    "plus": (COMMA,),
    "doubt": ("hedge",),
    "question": ("hedge_after", COMMA),
    "comma": (COMMA,),
    "than": ("comparison",),
    "colon": (COLON,),
    "link": ("conjunction",),
    "stop": (STOP,),
}


@dataclass(frozen=True)
class TextToken:
    """`folded` has no diacritics. `marked` has them, with the tone last, so "hoá" equals "hóa".

    A sign or a number has its `meaning`, which is a role or a grade. `side` is set on a side word.
    """

    typed: str
    folded: str = ""
    marked: str = ""
    meaning: str | None = None
    side: str | None = None

    @property
    def is_word(self) -> bool:
        return self.meaning is None


@lru_cache(maxsize=65_536)
def _word(typed: str, side: str | None) -> TextToken:
    # Some keyboards give the Icelandic eth for the Vietnamese letter.
    letters = unicodedata.normalize("NFKD", typed).casefold().replace("ð", "đ")
    letters = "not" if re.fullmatch("n['’]t", letters) else re.sub("['’]", "", letters)
    folded = "".join(c for c in letters if not unicodedata.combining(c)).replace("đ", "d")
    return TextToken(typed, folded or letters, "".join(sorted(letters, key=_TONES.__contains__)), side=side)


def tokens(text: str) -> list[TextToken]:
    found: list[TextToken] = []
    for line in lines_of(text):
        if found:
            found.append(TextToken("\n", meaning=STOP))
        sides = {match.span(): side for match, side in side_words(line)}
        for match in _TOKEN.finditer(line):
            if match["word"]:
                found.append(_word(match[0], sides.get(match.span())))
            elif match["plus"] and "++" in line:  # Alone, one plus sign only says "present".
                found.append(TextToken(match[0], meaning="grade-1"))
            else:
                meanings = (grade_of(match),) if match["grade"] else _SIGNS[str(match.lastgroup)]
                found += [TextToken(match[0].strip(), meaning=meaning) for meaning in meanings]
    return found
