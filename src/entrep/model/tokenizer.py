"""Turn a text into the text encoder's tokens."""

import gc
import json
import threading
from functools import cached_property
from typing import Any

import numpy as np

from entrep.language.queries import normalise

MAX_TOKENS = 128
# The first pieces of a vocabulary, which hold its special tokens.
_SPECIALS = 16


def load_whole(content: bytes) -> Any:
    import tokenizers

    tokenizer = tokenizers.Tokenizer.from_buffer(content)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    return tokenizer


def _parsed(content: bytes) -> dict[str, Any]:
    collecting = gc.isenabled()
    gc.disable()  # Passes over a quarter of a million new lists would take longer than reading them.
    try:
        return json.loads(content)
    finally:
        if collecting:
            gc.enable()


class _ReducedUnigram:
    """A unigram model can only use pieces that occur in the text, so one made of just those gives the same.

    Loading a multilingual vocabulary whole takes a second and 250 MB.
    """

    def __init__(self, document: dict[str, Any]) -> None:
        model, self._lock = document["model"], threading.Lock()
        self._pieces = [piece for piece, _ in model["vocab"]]
        self._scores = np.array([score for _, score in model["vocab"]])
        self._ids = dict(zip(self._pieces, range(len(self._pieces)), strict=True))
        self._longest, self._unknown = max(map(len, self._pieces)), model.get("unk_id")
        # An unknown character's score follows from the lowest one, so that piece stays too.
        self._always = {*range(min(_SPECIALS, len(self._pieces))), int(self._scores.argmin())}
        self._added = [token["content"] for token in document["added_tokens"]]
        bare: dict[str, Any] = document | {
            "added_tokens": [],
            "model": model | {"vocab": model["vocab"][:_SPECIALS]},
        }
        self._tokenizer = load_whole(json.dumps(bare).encode())

    def tokens(self, text: str) -> list[int] | None:
        """Return None for a text that holds a special token."""
        from tokenizers.models import Unigram

        with self._lock:
            tokenizer = self._tokenizer
            normalised = tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text
            if any(token in text or token in normalised for token in self._added):
                return None
            split = tokenizer.pre_tokenizer
            words = {word for word, _ in split.pre_tokenize_str(normalised)} if split else {normalised}
            lengths = range(1, self._longest + 1)
            parts = {word[at : at + n] for word in words for at in range(len(word)) for n in lengths}
            ids = sorted(self._always.union(self._ids[part] for part in parts if part in self._ids))
            tokenizer.model = Unigram([(self._pieces[n], self._scores[n]) for n in ids], self._unknown, False)
            encoded = tokenizer.encode(text)
        marked = zip(encoded.ids, encoded.special_tokens_mask, strict=True)
        return [token if special else ids[token] for token, special in marked]


class Tokenizer:
    def __init__(self, content: bytes) -> None:
        self._content, model = content, (document := _parsed(content))["model"]
        is_unigram = model.get("type") == "Unigram" and not model.get("byte_fallback")
        can_reduce = is_unigram and (model.get("unk_id") or 0) < _SPECIALS
        self._reduced = _ReducedUnigram(document) if can_reduce else None

    @cached_property
    def _whole(self) -> Any:
        return load_whole(self._content)

    def __call__(self, text: str) -> np.ndarray:
        text = normalise(text)
        reduced = self._reduced.tokens(text) if self._reduced else None
        return np.array(reduced or self._whole.encode(text).ids, np.int64)
