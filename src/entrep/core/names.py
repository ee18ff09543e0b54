"""Decide when two spellings of a name are the same name."""

import re
import unicodedata

_INVISIBLE = re.compile("[\x00\u200b\u200e\u200f\u2060\ufeff\u00ad\ud800-\udfff]")
_SEPARATORS = re.compile(r"[\s_\-\u2010-\u2015\u2212]+")


def normalize_text(text: str) -> str:
    """Return the text in NFC, without invisible characters, and with single spaces."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def name_key(text: str) -> str:
    """Key for file names and query texts: equal whatever the case, spacing, slashes or Unicode form."""
    return normalize_text(text).casefold().replace("\\", "/")


def label_key(text: str) -> str:
    """Key for classes and column headings: "Nose Right", "nose_right" and "nose-right" are equal."""
    return _SEPARATORS.sub("", name_key(unicodedata.normalize("NFKC", text))).rstrip(".")


def search_key(text: str) -> str:
    """Key for finding an ID by a part of it: only its letters and digits, without diacritics."""
    letters = unicodedata.normalize("NFKD", text).casefold().replace("đ", "d").replace("ð", "d")
    return "".join(filter(str.isalnum, letters))
