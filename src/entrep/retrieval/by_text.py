"""Rank a gallery by words, and say why each frame matched."""

import numpy as np

from entrep.model.heads.bundle import Heads
from entrep.model.heads.outputs import HeadOutputs
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.gallery import Gallery, Ranked
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import cosines, top_k


def _verdicts(gallery: Gallery, query: TextQuery) -> np.ndarray:
    if gallery.record_of is None:
        return np.zeros((len(query.verdicts(())), len(gallery)), np.int8)
    return query.verdicts(gallery.records)[:, gallery.record_of]


def _evidence(gallery: Gallery, query: TextQuery, vector: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    return np.array(
        [
            cosines(gallery.vectors.text, vector) * bool(query.statement.text),
            query.log_probability(gallery.vectors.outputs, verdicts, gallery.flagged),
            verdicts.sum(axis=0) / max(len(verdicts), 1),
        ]
    )


def evidence_of_words(gallery: Gallery, query: TextQuery, vector: np.ndarray) -> np.ndarray:
    """Return kinds × frames: the text space's cosine, the model's findings, and the stored record."""
    return _evidence(gallery, query, vector, _verdicts(gallery, query))


def _reasons(
    heads: Heads, query: TextQuery, outputs: HeadOutputs, verdicts: np.ndarray, flagged: bool
) -> tuple[list[str], bool | None]:
    """A frame fits if its record or the model backs every term, and does not if either is against one."""
    why: list[str] = []
    backed: list[bool | None] = []
    for asked, verdict in zip(query.asked, verdicts, strict=False):
        if verdict:
            why.append(f"its record {'says' if verdict > 0 else 'rules out'}: {asked.term}")
            backed.append(bool(verdict > 0))
        elif asked.exact and not flagged and heads.can.recognise_concepts:
            probability = float(query.probability(asked, outputs[None])[0])
            figure = f" ({min(probability, 0.99):.0%})" if heads.concepts.calibrated else ""
            why.append(f"the model {'sees' if probability >= 0.5 else 'doubts'}: {asked.term}{figure}")
            backed.append(probability >= 0.5)
        else:
            backed.append(None)
    words = [*query.words, *(f"not {word}" for word in query.denied_words)]
    said = verdicts[len(query.asked) :]
    if found := [word for word, verdict in zip(words, said, strict=True) if verdict > 0]:
        why.append(f"its record says: {' '.join(found)}")
    backed += [bool(verdict > 0) if verdict else None for verdict in said]
    return why, False if False in backed else None if None in backed or not backed else True


def search(
    heads: Heads, gallery: Gallery, query: TextQuery, vector: np.ndarray, k: int | None, allowed: np.ndarray
) -> list[Ranked]:
    """A full ranking, as for scoring, comes without reasons."""
    verdicts = _verdicts(gallery, query)
    evidence = _evidence(gallery, query, vector, verdicts)
    scores = weighted_sum(heads.ranking.words, evidence)
    if k is None:
        return [Ranked(row, float(scores[row])) for row in top_k(scores, None, allowed).tolist()]
    hits = []
    for row in top_k(scores, k, allowed).tolist():
        why, fits = _reasons(
            heads, query, gallery.vectors.outputs[row], verdicts[:, row], gallery.flagged[row]
        )
        hits.append(Ranked(row, float(scores[row]), (*why, f"text cosine {evidence[0, row]:.2f}"), fits))
    return hits


def matched_by_record(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames whose record says what the model is blind to."""
    verdicts = _verdicts(gallery, query)
    needed = [n for n, asked in enumerate(query.asked) if asked.essential and not asked.judged_by]
    return np.asarray((verdicts[needed] > 0).all(axis=0) if needed else (verdicts > 0).any(axis=0))


def showing(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames that fit every term: by their record, or where that is silent by the model."""
    matching = np.ones(len(gallery), bool)
    for asked, verdict in zip(query.asked, _verdicts(gallery, query), strict=False):
        seen = (query.probability(asked, gallery.vectors.outputs) >= 0.5) & ~gallery.flagged & asked.exact
        matching &= np.where(verdict, verdict > 0, seen)
    return matching
