"""Fit what search by words needs: the text space, and the weight of each kind of evidence."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.scan import members_by_key
from entrep.fitting.fusion_weights import fit_weights
from entrep.fitting.standardise import Standardiser
from entrep.fitting.text_space import correct_text_space, fit_text_space
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord, plain_words, wordings_of
from entrep.model.heads.bundle import Heads, Ranking, TextSpace
from entrep.model.heads.linear import l2_normalize
from entrep.model.heads.outputs import FrameVectors
from entrep.retrieval.by_text import evidence_of_words
from entrep.retrieval.describe import concept_evidence
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.text_query import TextQuery

Encode = Callable[[Sequence[str]], np.ndarray]
# One statement about a frame, in each language that it was written in. The first gives its meaning.
Wordings = tuple[str, ...]

_MOST_QUERIES = 200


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
    return [own or (prompts[record.region] if record.region else []) for own, record in pairs]


def has_text(data: Dataset) -> bool:
    return len({frozenset(wordings[0].casefold() for wordings in own) for own in captions(data) if own}) > 1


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

    `said` is wordings × 2: each one's vector, and its meaning's.
    """

    rows: np.ndarray
    targets: np.ndarray
    said: np.ndarray
    vectors: dict[str, np.ndarray]


def embed_captions(data: Dataset, parser: Parser, encode: Encode) -> Captions:
    found = captions(data)
    statements = sorted({wordings for own in found for wordings in own})
    read = {text: parser.read(text).text or text for wordings in statements for text in wordings}
    distinct = sorted(set(read.values()))
    encoded = dict(zip(distinct, encode(distinct), strict=True))
    vector = {text: encoded[plain] for text, plain in read.items()}
    return Captions(
        np.array([bool(own) for own in found]),
        l2_normalize(np.array([np.mean([vector[w[0]] for w in own], axis=0) for own in found if own])),
        np.array([(vector[text], vector[wordings[0]]) for wordings in statements for text in wordings]),
        vector,
    )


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
    own = embed_captions(data, parser, encode)
    rows, targets, said = own.rows, own.targets, own.said
    if old:
        space, held, figures = correct_text_space(*old, features[rows], targets, folds[rows])
    else:
        space, held, figures = fit_text_space(features[rows], targets, said[:, 0], said[:, 1], folds[rows])
    out_of_fold = None
    if held is not None:
        out_of_fold = np.zeros((len(rows), held.shape[1]))
        out_of_fold[rows] = held
    return TextFit(
        space, {text: l2_normalize(space.words(v)) for text, v in own.vectors.items()}, out_of_fold, figures
    )


def shareable_texts(data: Dataset, parser: Parser, groups: np.ndarray) -> tuple[list[str], list[Wordings]]:
    """Return the words and the descriptions that a model may keep.

    A word that only one patient's records use could be a name, and is left out with its description.
    """
    found = captions(data)
    users = defaultdict(set)
    other_words = {}
    for own, group in zip(found, groups.tolist(), strict=True):
        for wordings in own:
            read = map(parser.read, wordings)
            other_words[wordings] = plain_words(w for s in read for w in (*s.other_words, *s.denied_words))
            for word in other_words[wordings]:
                users[word].add(group)
    words = {word for word, own in users.items() if len(own) > 1}
    words |= plain_words(text for label in data.labels.classes for text in wordings_of(label))
    counts = Counter(wordings for own in found for wordings in own if other_words[wordings] <= words)
    return sorted(words), sorted(counts, key=lambda wordings: (-counts[wordings], wordings))


def weigh_words(data: Dataset, parser: Parser, heads: Heads, text: TextFit, held: FrameVectors) -> Ranking:
    """Each training caption is a query on the frames' out-of-fold answers, and a candidate for each frame.

    Every other frame shows its last wording as a stored description, so that all three kinds get a weight.
    """
    found = captions(data)
    frames = [row for row, own in enumerate(found) for _ in own]
    by_text = members_by_key(wordings[0] for own in found for wordings in own)
    texts = sorted(map(str, by_text))
    texts = [texts[n] for n in np.random.default_rng(0).permutation(len(texts))[:_MOST_QUERIES]]
    relevant = np.zeros((len(texts), len(found)), bool)
    for number, wording in enumerate(texts):
        relevant[number, [frames[member] for member in by_text[wording]]] = True
    queries = [TextQuery(parser.read(t), parser.ontology, heads) for t in texts]

    shown = [own[0][-1:] if own and row % 2 else () for row, own in enumerate(found)]
    numbers = {wordings: number for number, wordings in enumerate(dict.fromkeys(shown))}
    records = [ParsedRecord.read(parser, wordings) for wordings in numbers]
    record_of = np.array([numbers[wordings] for wordings in shown])
    gallery = Gallery(held, np.zeros(len(found), bool), records=records, record_of=record_of)
    searches = [evidence_of_words(gallery, q, text.vectors[t]) for q, t in zip(queries, texts, strict=True)]
    # Described frames would win every list and hide the other weights, so the rest get lists too.
    parts = (
        np.array([bool(own) for own in found]),
        np.array([bool(o) and not s for o, s in zip(found, shown, strict=True)]),
    )
    lists = [(e[:, part], r[part]) for e, r in zip(searches, relevant, strict=True) for part in parts]

    cosines = np.array([text.vectors[t] for t in texts]) @ held.text.T
    described = np.array([cosines, *concept_evidence(heads, parser.ontology, queries, held.outputs)])
    choices = [(described[:, :, row], relevant[:, row]) for row in range(len(found))]
    usual = heads.ranking
    return replace(
        usual, words=fit_weights(lists, usual.words), describe=fit_weights(choices, usual.describe)
    )
