"""Bring a text to the one form that the text encoder sees, in training and in search."""

from entrep.core.errors import EntrepError
from entrep.core.names import normalize_text

MAX_QUERY_CHARACTERS = 10_000


def normalise(text: str) -> str:
    """NFC, single spaces and lower case: the tokenizer would read each variant as other words."""
    return normalize_text(text).lower()


def check_query(text: str) -> None:
    if len(text) > MAX_QUERY_CHARACTERS:
        raise EntrepError(f"The query has {len(text):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}.")
    if not any(character.isalnum() for character in text):
        raise EntrepError("The query holds no words.")
