"""Parse and embed texts with a model's ontology and text encoder, and describe frames."""

import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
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
from entrep.language.statements import ParsedText
from entrep.model.engine import Engine, FrameFeatures
from entrep.model.heads.linear import l2_normalize
from entrep.model.heads.outputs import FrameVectors
from entrep.model.manifest import ONTOLOGY
from entrep.retrieval.describe import DescriptionSet, Finding, findings_in
from entrep.retrieval.text_query import TextQuery

_TEXTS_KEPT = 4096

# One description, in each language that it was written in.
Wordings = tuple[str, ...]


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


@dataclass
class PreparedTexts:
    """Texts that need no parsing and no encoding. A library keeps its descriptions so, in a file."""

    parsed: dict[str, ParsedText] = field(default_factory=dict)
    embeddings: dict[ParsedText, np.ndarray] = field(default_factory=dict)

    def add(self, text: str, parsed: ParsedText, embedding: np.ndarray) -> None:
        self.embeddings[parsed], self.parsed[text] = embedding, parsed


class TextPipeline:
    """The ontology is the built-in one, then the model's extension, then `extension` if it exists."""

    def __init__(self, engine: Engine, extension: Path | None = None) -> None:
        self._engine, self._extension = engine, extension
        self._embedding = lru_cache(_TEXTS_KEPT)(lambda text: engine.encode_texts([text])[0])
        self.prepared = PreparedTexts()
        self._query, self.descriptions = lru_cache(_TEXTS_KEPT)(self._parse), lru_cache(2)(self._descriptions)

    @cached_property
    def parser(self) -> Parser:
        engine, files = self._engine, list[tuple[object, dict[str, Any]]]()
        if ONTOLOGY in engine.manifest.files:
            files.append((str(engine.folder / ONTOLOGY), tomllib.loads(engine.content(ONTOLOGY).decode())))
        if self._extension and self._extension.exists():
            files.append((str(self._extension), read_toml(self._extension)))
        return parser_with(*files)

    def with_engine(self, engine: Engine) -> "TextPipeline":
        """Return a pipeline with the same parser and text encoder, for other heads of this model."""
        other = TextPipeline(engine, self._extension)
        other.parser, other._embedding, other.prepared = self.parser, self._embedding, self.prepared
        return other

    def _parse(self, text: str) -> TextQuery:
        return TextQuery(
            self.prepared.parsed.get(text) or self.parser.read(text), self.parser.ontology, self._engine.heads
        )

    def query(self, text: str) -> TextQuery:
        check_query(text)
        return self._query(text)

    def vector(self, query: TextQuery) -> np.ndarray:
        """It is empty for heads that have no text space, but know concepts or have yet to be taught."""
        heads = self._engine.heads
        if not heads.text and (heads.concepts.rules or heads.base):
            return np.zeros(0, np.float32)
        return l2_normalize(self._engine.text_space.words(self._encode(query.statement)))

    def _encode(self, parsed: ParsedText) -> np.ndarray:
        embedding = self.prepared.embeddings.get(parsed)
        return self._embedding(parsed.text or parsed.typed) if embedding is None else embedding

    def prepare(self, text: str) -> None:
        parsed = self._query(text).statement
        self.prepared.add(text, parsed, self._encode(parsed))

    def _description_set(self, texts: Iterable[str]) -> DescriptionSet:
        return DescriptionSet(self._engine.heads, self.parser.ontology, [*map(self._query, texts)])

    def _descriptions(self, stored: tuple[Wordings, ...]) -> tuple[list[Wordings], DescriptionSet]:
        """Return the stored descriptions and the model's own, each once."""
        listed = (*stored, *map(tuple, self._engine.heads.descriptions))
        known = [*{name_key(wordings[0]): wordings for wordings in listed}.values()]
        return known, self._description_set(wordings[0] for wordings in known)

    def rank(self, texts: Sequence[str], frames: FrameVectors, k: int) -> list[list[tuple[int, float]]]:
        """Return each frame's best `k` of the texts, by position and with scores."""
        return self._description_set(texts).rank(self.vector, frames, k)

    def describe(self, path: Path, k: int, stored: tuple[Wordings, ...] = ()) -> Description:
        """`stored` are more descriptions to choose from."""
        check_count("k", k)
        engine = self._engine
        if engine.heads.can.guess_any_words:
            raise EntrepError(f"{engine.folder}: a zero-shot model cannot describe frames. Train one.")
        _ = engine.heads.concepts.rules or engine.text_space
        return self.describe_encoding(path, engine.encode_bytes(read_bytes(path), path), k, stored)

    def describe_encoding(
        self, path: Path, encoding: FrameFeatures, k: int, stored: tuple[Wordings, ...]
    ) -> Description:
        engine = self._engine
        if encoding.flag or not engine.heads.can.describe:
            return Description(path, [], [], encoding.flag)
        (known, candidates), frame = self.descriptions(stored), engine.vectors(encoding.features[None])
        [ranked] = candidates.rank(self.vector, frame, k)
        phrases = [Phrase(known[number][0], known[number], score) for number, score in ranked]
        findings = findings_in(engine.heads, self.parser.ontology, frame.outputs[0])
        return Description(path, phrases, findings[:k])
