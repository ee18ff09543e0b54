"""Rank a gallery by words, and say why each frame matched."""

import numpy as np

from entrep.model.heads.bundle import Heads
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.gallery import Gallery, Ranked
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import cosines, top_k


def _verdicts(gallery: Gallery, query: TextQuery) -> np.ndarray:
    if gallery.record_of is None:
        return np.zeros((len(query.verdicts(())), len(gallery)), np.int8)
    return query.verdicts(gallery.records)[:, gallery.record_of]


def _evidence(gallery: Gallery, query: TextQuery, vector: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    by_text = cosines(gallery.vectors.text, vector) * bool(query.statement.text)
    by_findings = query.log_probability(gallery.vectors.outputs, verdicts, gallery.flagged)
    return np.array([by_text, by_findings, verdicts.sum(axis=0) / max(len(verdicts), 1)])


def evidence_of_words(gallery: Gallery, query: TextQuery, vector: np.ndarray) -> np.ndarray:
    """Return kinds × frames: the text space's cosine, the model's findings, and the stored record."""
    return _evidence(gallery, query, vector, _verdicts(gallery, query))


def _reasons(
    heads: Heads, gallery: Gallery, query: TextQuery, row: int, verdicts: np.ndarray
) -> tuple[list[str], bool | None]:
    """A frame fits if its record or the model backs every term, and does not if either is against one."""
    outputs, flagged = gallery.vectors.outputs[row], gallery.flagged[row]
    why: list[str] = []
    supported: list[bool | None] = []
    for query_term, verdict in zip(query.terms, verdicts, strict=False):
        if verdict:
            why.append(f"its record {'says' if verdict > 0 else 'rules out'}: {query_term.term}")
            supported.append(bool(verdict > 0))
        elif query_term.exact and not flagged and heads.can.recognise_concepts:
            probability = float(query.probability(query_term, outputs[None])[0])
            figure = f" ({min(probability, 0.99):.0%})" if heads.concepts.calibrated else ""
            why.append(f"the model {'sees' if probability >= 0.5 else 'doubts'}: {query_term.term}{figure}")
            supported.append(probability >= 0.5)
        else:
            supported.append(None)
    words = [*query.words, *(f"not {word}" for word in query.denied_words)]
    word_verdicts = verdicts[len(query.terms) :]
    if matched := [word for word, verdict in zip(words, word_verdicts, strict=True) if verdict > 0]:
        why.append(f"its record says: {' '.join(matched)}")
    supported += [bool(verdict > 0) if verdict else None for verdict in word_verdicts]
    return why, False if False in supported else None if None in supported or not supported else True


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
        why, fits = _reasons(heads, gallery, query, row, verdicts[:, row])
        hits.append(Ranked(row, float(scores[row]), (*why, f"text cosine {evidence[0, row]:.2f}"), fits))
    return hits


def matched_by_record(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames whose record contains the terms that the model cannot recognise."""
    verdicts = _verdicts(gallery, query)
    needed = [n for n, term in enumerate(query.terms) if term.essential and not term.concepts]
    return np.asarray((verdicts[needed] > 0).all(axis=0) if needed else (verdicts > 0).any(axis=0))


def admissible(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames that may be hits, whatever the filters.

    They show an organ that was asked for: by their record, or where that is silent by the model. If the
    model is blind to the query, their record must also say what was asked for.
    """
    allowed = matched_by_record(gallery, query) if query.blind else np.ones(len(gallery), bool)
    if not query.organs:
        return allowed
    predicted = query.predicts_organ(gallery.vectors.outputs)
    if gallery.record_of is None:
        return allowed & predicted
    stored = query.organ_verdicts(gallery.records)[gallery.record_of]
    return allowed & np.where(stored, stored > 0, predicted)


def matches_all_terms(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames that fit every term: by their record, or where that is silent by the model."""
    matching = np.ones(len(gallery), bool)
    for query_term, verdict in zip(query.terms, _verdicts(gallery, query), strict=False):
        predicted = query.probability(query_term, gallery.vectors.outputs) >= 0.5
        matching &= np.where(verdict, verdict > 0, predicted & ~gallery.flagged & query_term.exact)
    return matching
