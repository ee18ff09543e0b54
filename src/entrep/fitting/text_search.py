"""Fit what search by words needs: the text space, and the weight of each kind of evidence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.scan import members_by_key
from entrep.fitting.fusion_weights import RankingList, fit_weights
from entrep.fitting.standardise import Standardiser
from entrep.fitting.text_space import correct_text_space, fit_text_space
from entrep.language.matching import StatementMatcher
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord, folded_words, wordings_of
from entrep.model.heads.bundle import Heads, Ranking, TextSpace
from entrep.model.heads.linear import l2_normalize
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.by_text import evidence_of_words
from entrep.retrieval.describe import DescriptionSet
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.text_query import TextQuery

Encode = Callable[[Sequence[str]], np.ndarray]
# One statement about a frame, in each language that it was written in. The first gives its meaning.
Wordings = tuple[str, ...]

_MAX_QUERIES = 200
_COMPLETENESS = 1.0


def descriptions(data: Dataset) -> list[list[Wordings]]:
    """Return each frame's descriptions, and the queries that it answers."""
    queries = defaultdict(list)
    for text, frames in data.text_pairs.items():
        for frame in frames:
            queries[frame].append(text)
    return [
        [record.descriptions] * bool(record.descriptions)
        + [(text,) for text in queries[record.path] if text not in record.descriptions]
        for record in data.records
    ]


def captions(data: Dataset) -> list[list[Wordings]]:
    """A frame without a description takes its class's prompts."""
    prompts = {label.name: [wordings_of(label)] for label in data.labels.classes}
    pairs = zip(descriptions(data), data.records, strict=True)
    return [caption or (prompts[record.region] if record.region else []) for caption, record in pairs]


def has_text(data: Dataset) -> bool:
    return len({frozenset(w[0].casefold() for w in caption) for caption in captions(data) if caption}) > 1


@dataclass(frozen=True)
class TextFit:
    """`vectors` are the training wordings' in the shared space. `out_of_fold` are the frames'."""

    space: TextSpace
    vectors: dict[str, np.ndarray]
    out_of_fold: np.ndarray | None
    figures: dict[str, float]


@dataclass(frozen=True)
class Captions:
    """`rows` marks the frames that have a caption, and `targets` are their vectors.

    `translations` is wordings × 2: each one's vector, and its meaning's.
    """

    rows: np.ndarray
    targets: np.ndarray
    translations: np.ndarray
    vectors: dict[str, np.ndarray]


def embed_captions(data: Dataset, parser: Parser, encode: Encode) -> Captions:
    by_frame = captions(data)
    statements = sorted({wordings for caption in by_frame for wordings in caption})
    canonical = {text: parser.read(text).text or text for wordings in statements for text in wordings}
    distinct = sorted(set(canonical.values()))
    encoded = dict(zip(distinct, encode(distinct), strict=True))
    vector = {text: encoded[form] for text, form in canonical.items()}
    means = [np.mean([vector[w[0]] for w in caption], axis=0) for caption in by_frame if caption]
    translations = [(vector[text], vector[wordings[0]]) for wordings in statements for text in wordings]
    rows = np.array([*map(bool, by_frame)])
    return Captions(rows, l2_normalize(np.array(means)), np.array(translations), vector)


def fit_text(
    data: Dataset,
    parser: Parser,
    features: np.ndarray,
    folds: np.ndarray,
    encode: Encode,
    old: tuple[TextSpace, Standardiser] | None = None,
) -> TextFit:
    """`old` is a space to correct, with the scale of features in general."""
    if not any(descriptions(data)):
        note("No frame has a description, so the text head learns only the classes' names.")
    embedded = embed_captions(data, parser, encode)
    rows, targets = embedded.rows, embedded.targets
    wordings, meanings = embedded.translations[:, 0], embedded.translations[:, 1]
    if old:
        space, held_out, figures = correct_text_space(*old, features[rows], targets, folds[rows])
    else:
        space, held_out, figures = fit_text_space(features[rows], targets, wordings, meanings, folds[rows])
    out_of_fold = None
    if held_out is not None:
        out_of_fold = np.zeros((len(rows), held_out.shape[1]))
        out_of_fold[rows] = held_out
    vectors = {text: l2_normalize(space.words(vector)) for text, vector in embedded.vectors.items()}
    return TextFit(space, vectors, out_of_fold, figures)


def shareable_texts(data: Dataset, parser: Parser, groups: np.ndarray) -> tuple[list[str], list[Wordings]]:
    """Return the words and the descriptions that a model may keep.

    A word that only one patient's records use could be a name, and is left out with its description.
    """
    by_frame = captions(data)
    groups_of = defaultdict(set)
    other_words = {}
    for caption, group in zip(by_frame, groups.tolist(), strict=True):
        for wordings in caption:
            parsed = map(parser.read, wordings)
            other_words[wordings] = folded_words(w for s in parsed for w in (*s.other_words, *s.denied_words))
            for word in other_words[wordings]:
                groups_of[word].add(group)
    words = {word for word, word_groups in groups_of.items() if len(word_groups) > 1}
    words |= folded_words(text for label in data.labels.classes for text in wordings_of(label))
    counts = Counter(w for caption in by_frame for w in caption if other_words[w] <= words)
    return sorted(words), sorted(counts, key=lambda wordings: (-counts[wordings], wordings))


def _one_answer_lists(evidence: np.ndarray, relevant: np.ndarray, count: int) -> Iterator[RankingList]:
    """Yield up to `count` lists, each of one relevant frame and all the others."""
    for answer in np.random.default_rng(0).permutation(np.flatnonzero(relevant))[:count]:
        rows = np.r_[answer, np.flatnonzero(~relevant)]
        yield evidence[:, rows], rows == answer


def _meaning(record: ParsedRecord) -> Hashable:
    """Descriptions that affirm the same are answers to each other, however they are worded."""
    affirmed = (s for s in record.statements if s.certainty == "present" and s.grades)
    return record.present, record.words, frozenset((s.concept, s.grades) for s in affirmed)


def weigh_words(
    data: Dataset, parser: Parser, heads: Heads, text: TextFit, held_out: FrameVectors
) -> Ranking:
    """Each training caption is a query on the frames' out-of-fold outputs, and a candidate for each frame.

    Every other frame shows its last wording as a stored description, so that every kind gets a weight.
    """
    by_frame = captions(data)
    frames = [row for row, caption in enumerate(by_frame) for _ in caption]
    stated = [wordings[0] for caption in by_frame for wordings in caption]
    meanings = {wording: _meaning(ParsedRecord.read(parser, [wording])) for wording in sorted(set(stated))}
    by_meaning = members_by_key(map(meanings.get, stated))
    texts = list({meaning: wording for wording, meaning in meanings.items()}.values())
    texts = [texts[n] for n in np.random.default_rng(0).permutation(len(texts))[:_MAX_QUERIES]]
    relevant = np.zeros((len(texts), len(by_frame)), bool)
    for number, wording in enumerate(texts):
        relevant[number, [frames[member] for member in by_meaning[meanings[wording]]]] = True
    queries = [TextQuery(parser.read(t), parser.ontology, heads) for t in texts]

    stored = [caption[0][-1:] if caption and row % 2 else () for row, caption in enumerate(by_frame)]
    numbers = {wordings: number for number, wordings in enumerate(dict.fromkeys(stored))}
    records = StatementMatcher.of(
        parser.ontology, [ParsedRecord.read(parser, wordings) for wordings in numbers]
    )
    record_of = np.array([numbers[wordings] for wordings in stored])
    gallery = Gallery(held_out, np.zeros(len(by_frame), bool), records=records, record_of=record_of)
    searches = [evidence_of_words(gallery, q, text.vectors[t]) for q, t in zip(queries, texts, strict=True)]
    # Described frames would win every list and hide the other weights, so the rest get lists too.
    captioned = np.array([*map(bool, by_frame)])
    parts = captioned, captioned & [not wordings for wordings in stored]
    answers = max(1, _MAX_QUERIES // len(texts))
    lists = [
        one
        for evidence, mask in zip(searches, relevant, strict=True)
        for part in parts
        for one in _one_answer_lists(evidence[:, part], mask[part], answers)
    ]

    cosines = np.array([text.vectors[t] for t in texts]) @ held_out.text.T
    described = np.array(
        [cosines, *DescriptionSet(heads, parser.ontology, queries).evidence(held_out.outputs)]
    )
    choices = [(described[:, :, row], relevant[:, row]) for row in range(len(by_frame))]
    *words, completeness = fit_weights(lists, (*heads.ranking.words, _COMPLETENESS))
    describe = fit_weights(choices, heads.ranking.describe)
    return replace(heads.ranking, words=tuple(words), completeness=completeness, describe=describe)
