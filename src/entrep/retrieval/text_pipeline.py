"""Parse and embed texts with a model's ontology and text encoder, and describe frames."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from entrep.core.errors import EntrepError, check_count
from entrep.core.files import read_bytes
from entrep.core.names import name_key
from entrep.core.textfiles import read_toml
from entrep.language.parser import Parser, parser_with
from entrep.language.queries import check_query
from entrep.model.engine import Engine, FrameFeatures
from entrep.model.heads.outputs import FrameVectors
from entrep.model.manifest import ONTOLOGY
from entrep.retrieval.describe import Finding, findings_in, rank_descriptions
from entrep.retrieval.text_query import TextQuery


@dataclass(frozen=True)
class Phrase:
    """`wordings` holds the description in each language that it was written in, and `text` is the first."""

    text: str
    wordings: tuple[str, ...]
    score: float


@dataclass(frozen=True)
class Description:
    """Both lists have the likeliest first, and are empty for a flagged frame."""

    path: Path
    descriptions: list[Phrase]
    findings: list[Finding]
    flag: str | None = None


class TextPipeline:
    """The ontology is the built-in one, then the model's extension, then `extension` if it exists."""

    def __init__(self, engine: Engine, extension: Path | None = None) -> None:
        self._engine, self._extension = engine, extension
        self._vector = lru_cache(maxsize=4096)(engine.query_vector)

    @cached_property
    def parser(self) -> Parser:
        engine, files = self._engine, list[tuple[object, dict[str, Any]]]()
        if ONTOLOGY in engine.manifest.files:
            files.append((str(engine.folder / ONTOLOGY), tomllib.loads(engine.content(ONTOLOGY).decode())))
        if self._extension and self._extension.exists():
            files.append((str(self._extension), read_toml(self._extension)))
        return parser_with(*files)

    def with_engine(self, engine: Engine) -> "TextPipeline":
        """Return a pipeline with the same parser, for other heads of this model."""
        other = TextPipeline(engine, self._extension)
        other.parser = self.parser
        return other

    def _query(self, text: str) -> TextQuery:
        return TextQuery(self.parser.read(text), self.parser.ontology, self._engine.heads)

    def query(self, text: str) -> TextQuery:
        check_query(text)
        return self._query(text)

    def vector(self, query: TextQuery) -> np.ndarray:
        """It is empty for heads that have no text space, but know concepts or have yet to be taught."""
        heads = self._engine.heads
        if not heads.text and (heads.concepts.rules or heads.base):
            return np.zeros(0, np.float32)
        return self._vector(query.statement.text or query.statement.typed).copy()

    def rank(self, texts: Sequence[str], frames: FrameVectors, k: int) -> list[list[tuple[int, float]]]:
        """Return each frame's best `k` of the texts, by position and with scores."""
        queries = [*map(self._query, texts)]
        return rank_descriptions(self._engine.heads, self.parser.ontology, queries, self.vector, frames, k)

    def describe(self, path: Path, k: int, stored: Sequence[Sequence[str]] = ()) -> Description:
        """`stored` are more descriptions to choose from."""
        check_count("k", k)
        engine = self._engine
        if engine.heads.can.guess_any_words:
            raise EntrepError(f"{engine.folder}: a zero-shot model cannot describe frames. Train one.")
        _ = engine.heads.concepts.rules or engine.text_space
        return self.describe_encoding(path, engine.encode_bytes(read_bytes(path), path), k, stored)

    def describe_encoding(
        self, path: Path, encoding: FrameFeatures, k: int, stored: Sequence[Sequence[str]]
    ) -> Description:
        engine = self._engine
        if encoding.flag or not engine.heads.can.describe:
            return Description(path, [], [], encoding.flag)
        known = list({name_key(texts[0]): texts for texts in (*stored, *engine.heads.descriptions)}.values())
        frame = engine.vectors(encoding.features[None])
        [ranked] = self.rank([wordings[0] for wordings in known], frame, k)
        phrases = [Phrase(known[number][0], tuple(known[number]), score) for number, score in ranked]
        findings = findings_in(engine.heads, self.parser.ontology, frame.outputs[0])
        return Description(path, phrases, findings[:k])
