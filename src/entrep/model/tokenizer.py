"""Turn a text into the text encoder's tokens."""

import gc
import json
from functools import cached_property
from typing import Any

import numpy as np

from entrep.language.queries import normalise

MAX_TOKENS = 128
_LONGEST_SHORT_TEXT = 200
_SPECIALS = 16


def _loaded(content: bytes) -> Any:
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
    if (
        model.get("type") != "Unigram"
        or model.get("byte_fallback")
        or (model.get("unk_id") or 0) >= _SPECIALS
    ):
        return None

    def of_pieces(numbers: list[int]) -> Any:
        part: dict[str, Any] = document | {
            "added_tokens": [],
            "model": model | {"vocab": [model["vocab"][n] for n in numbers]},
        }
        return _loaded(json.dumps(part).encode())

    bare = of_pieces([*range(min(_SPECIALS, len(model["vocab"])))])
    seen = bare.normalizer.normalize_str(text) if bare.normalizer else text
    if any(token in text or token in seen for token in added):
        return None
    seen = (
        " ".join(word for word, _ in bare.pre_tokenizer.pre_tokenize_str(seen))
        if bare.pre_tokenizer
        else seen
    )
    # An unknown character's score follows from the lowest one, so that piece stays too.
    lowest = min(score for _, score in model["vocab"])
    pieces = enumerate(model["vocab"])
    numbers = [n for n, (piece, score) in pieces if n < _SPECIALS or piece in seen or score == lowest]
    tokens = of_pieces(numbers).encode(text)
    return [
        own if mark else numbers[own]
        for own, mark in zip(tokens.ids, tokens.special_tokens_mask, strict=True)
    ]


class Tokenizer:
    """With `lazy`, a command that reads one query never loads the whole vocabulary."""

    def __init__(self, content: bytes, lazy: bool = False) -> None:
        self._content, self._first = content, lazy
        if not lazy:
            _ = self._whole

    @cached_property
    def _whole(self) -> Any:
        return _loaded(self._content)

    def __call__(self, text: str) -> np.ndarray:
        text, first, self._first = normalise(text), self._first, False
        quick = first_tokens(self._content, text) if first and len(text) <= _LONGEST_SHORT_TEXT else None
        return np.array(quick or self._whole.encode(text).ids, np.int64)
