"""Take from a description what is known to identify its patient."""

import re
from collections.abc import Iterable

_FULL_DATE = r"\d{4}[-./]\d\d?[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{4}"
_MIN_LENGTH = 3


def scrubbed(text: str, identifiers: Iterable[str | None]) -> str:
    """Full dates go too. A name that someone typed cannot be told from other words, and stays."""
    patterns = [re.escape(word) for word in identifiers if word and len(word) >= _MIN_LENGTH]
    pattern = "|".join([*patterns, _FULL_DATE])
    return re.sub(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", "[removed]", text, flags=re.I)
