"""Turn a text into the text encoder's tokens."""

import gc
import json
from functools import cached_property
from typing import Any

import numpy as np

from entrep.language.queries import normalise

MAX_TOKENS = 128
_MAX_SHORT_TEXT = 200
_SPECIALS = 16


def _load(content: bytes) -> Any:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_buffer(content)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def first_tokens(content: bytes, text: str) -> list[int] | None:
    """Tokenise one short text without loading the whole vocabulary, which takes a second.

    A unigram model can only use pieces that occur in the text, so one made of just those gives the same.
    Return None for any other model, and for a text that holds a special token.
    """
    collecting = gc.isenabled()
    gc.disable()  # Passes over a quarter of a million new lists would take longer than reading them.
    try:
        return _first_tokens(json.loads(content), text)
    finally:
        if collecting:
            gc.enable()


def _first_tokens(document: dict[str, Any], text: str) -> list[int] | None:
    model, added = document["model"], [token["content"] for token in document["added_tokens"]]
    unknown_id = model.get("unk_id") or 0
    if model.get("type") != "Unigram" or model.get("byte_fallback") or unknown_id >= _SPECIALS:
        return None

    def of_pieces(ids: list[int]) -> Any:
        reduced = model | {"vocab": [model["vocab"][n] for n in ids]}
        return _load(json.dumps({**document, "added_tokens": [], "model": reduced}).encode())

    bare = of_pieces([*range(min(_SPECIALS, len(model["vocab"])))])
    normalised = bare.normalizer.normalize_str(text) if bare.normalizer else text
    if any(token in text or token in normalised for token in added):
        return None
    if bare.pre_tokenizer:
        normalised = " ".join(word for word, _ in bare.pre_tokenizer.pre_tokenize_str(normalised))
    # An unknown character's score follows from the lowest one, so that piece stays too.
    lowest = min(score for _, score in model["vocab"])
    pieces = enumerate(model["vocab"])
    ids = [n for n, (piece, score) in pieces if n < _SPECIALS or piece in normalised or score == lowest]
    tokens = of_pieces(ids).encode(text)
    marked = zip(tokens.ids, tokens.special_tokens_mask, strict=True)
    return [token if special else ids[token] for token, special in marked]


class Tokenizer:
    """With `lazy`, a command that reads one query never loads the whole vocabulary."""

    def __init__(self, content: bytes, lazy: bool = False) -> None:
        self._content, self._first = content, lazy
        if not lazy:
            _ = self._full_tokenizer

    @cached_property
    def _full_tokenizer(self) -> Any:
        return _load(self._content)

    def __call__(self, text: str) -> np.ndarray:
        text, first, self._first = normalise(text), self._first, False
        quick = first_tokens(self._content, text) if first and len(text) <= _MAX_SHORT_TEXT else None
        return np.array(quick or self._full_tokenizer.encode(text).ids, np.int64)
