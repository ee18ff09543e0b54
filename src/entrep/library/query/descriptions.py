"""The descriptions that a library offers for a frame. Each is parsed and encoded once, and kept in a file."""

import json
from functools import cache

import numpy as np
from pydantic import TypeAdapter

from entrep.language.statements import ParsedText
from entrep.library.query.cache_files import read_cache, write_cache
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.layout import INDEXES
from entrep.retrieval.text_pipeline import Wordings
from entrep.retrieval.top_k import top_k

DESCRIPTION_FILE = f"{INDEXES}/descriptions.npz"
_MAX_DESCRIPTIONS = 2000
# Fewer are parsed and encoded in less time than it takes to load the text encoder.
MIN_UNPREPARED = 100


@cache
def _as_json() -> TypeAdapter[dict[str, ParsedText]]:
    return TypeAdapter(dict[str, ParsedText])


def _load(snapshot: LibrarySnapshot) -> None:
    if stored := read_cache(snapshot.store, snapshot.table.model, DESCRIPTION_FILE):
        texts, embeddings = _as_json().validate_json(stored[0]["texts"]), stored[1]["embeddings"]
        for (text, parsed), embedding in zip(texts.items(), embeddings, strict=True):
            snapshot.text_pipeline.prepared.add(text, parsed, embedding)


def stored_descriptions(snapshot: LibrarySnapshot) -> tuple[Wordings, ...]:
    """Return the library's descriptions, or of very many the commonest."""

    def commonest() -> tuple[Wordings, ...]:
        if not snapshot.text_pipeline.prepared.parsed:
            _load(snapshot)
        column = snapshot.columns["wordings"]
        counts = np.bincount(column.codes, minlength=1)
        counts[0] = 0
        codes = top_k(counts, _MAX_DESCRIPTIONS, counts > 0).tolist()
        return tuple(sorted(tuple(json.loads(column.values[code])) for code in codes))

    return snapshot.cache.get("descriptions", commonest)


def unprepared_descriptions(snapshot: LibrarySnapshot) -> list[str]:
    """Return those that are still to be parsed and encoded, if there are enough to be worth a file."""
    heads, prepared = snapshot.engine.heads, snapshot.text_pipeline.prepared.parsed
    texts = [wordings[0] for wordings in stored_descriptions(snapshot) if wordings[0] not in prepared]
    return texts if heads.text and heads.can.describe and len(texts) >= MIN_UNPREPARED else []


def save_descriptions(snapshot: LibrarySnapshot) -> None:
    """Call in the transaction that the snapshot was read in. What it no longer holds is left out."""
    prepared, texts = snapshot.text_pipeline.prepared, (own[0] for own in stored_descriptions(snapshot))
    if parsed := {text: prepared.parsed[text] for text in texts if text in prepared.parsed}:
        header = {"texts": _as_json().dump_json(parsed).decode()}
        arrays = {"embeddings": np.array([prepared.embeddings[own] for own in parsed.values()])}
        write_cache(snapshot.store, snapshot.table.model, DESCRIPTION_FILE, header, arrays)
