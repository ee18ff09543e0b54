"""Rank a gallery by words, and say why each frame matched."""

from functools import partial

import numpy as np

from entrep.language.matching import StatementMatcher
from entrep.model.heads.bundle import Heads
from entrep.retrieval.conditions import Condition
from entrep.retrieval.fusion import weighted_sum
from entrep.retrieval.gallery import Gallery, Ranked
from entrep.retrieval.text_query import TextQuery
from entrep.retrieval.top_k import cosines, top_k


def _verdicts(gallery: Gallery, query: TextQuery) -> np.ndarray:
    if gallery.records is None:
        return np.zeros((query.check_count, len(gallery)), np.int8)
    return gallery.of_records(query.verdicts, 0)


def _evidence(gallery: Gallery, query: TextQuery, vector: np.ndarray, verdicts: np.ndarray) -> np.ndarray:
    outputs = gallery.vectors.outputs
    recorded = gallery.of_records(lambda matcher: query.findings_beyond(matcher.index), np.nan)
    by_text = cosines(gallery.vectors.text, vector) * bool(query.statement.text)
    by_findings = query.log_probability(outputs, verdicts, gallery.flagged)
    return np.array(
        [by_text, by_findings, query.agreement(verdicts), query.log_completeness(outputs, recorded)]
    )


def evidence_of_words(gallery: Gallery, query: TextQuery, vector: np.ndarray) -> np.ndarray:
    """Return kinds × frames, in the order of `Ranking.text_weights`."""
    return _evidence(gallery, query, vector, _verdicts(gallery, query))


def _reasons(
    heads: Heads, query: TextQuery, verdicts: np.ndarray, probabilities: np.ndarray, flagged: bool
) -> tuple[list[str], bool | None]:
    """A condition is settled by the record, or else by the model. Of alternatives, the best are explained."""
    settled, reasons = verdicts.copy(), {}
    for number, condition in enumerate(query.conditions):
        if verdicts[number]:
            reasons[number] = f"its record {'says' if verdicts[number] > 0 else 'rules out'}: {condition}"
        elif condition.exact and not flagged and heads.can.recognise_concepts:
            probability = float(probabilities[number])
            figure = f" ({min(probability, 0.99):.0%})" if heads.concepts.calibrated else ""
            reasons[number] = f"the model {'sees' if probability >= 0.5 else 'doubts'}: {condition}{figure}"
            settled[number] = 1 if probability >= 0.5 else -1
    why = []
    for clause in query.clauses:
        best = query.holds(settled, [clause])
        for rows in (alternative.rows for alternative in clause if alternative.least(settled) == best):
            why += [
                reasons[n]
                for n in rows
                if n in reasons and not (query.conditions[n].implied and settled[n] > 0)
            ]
    words = [*query.words, *(f"not {word}" for word in query.denied_words)]
    word_verdicts = verdicts[len(query.conditions) :]
    if matched := [word for word, verdict in zip(words, word_verdicts, strict=True) if verdict > 0]:
        why.append(f"its record says: {' '.join(matched)}")
    fits = min([query.holds(settled, query.clauses), *word_verdicts]) if len(verdicts) else 0
    return list(dict.fromkeys(why)), bool(fits > 0) if fits else None


def search(
    heads: Heads, gallery: Gallery, query: TextQuery, vector: np.ndarray, k: int | None, allowed: np.ndarray
) -> list[Ranked]:
    """A full ranking, as for scoring, comes without reasons."""
    verdicts = _verdicts(gallery, query)
    evidence = _evidence(gallery, query, vector, verdicts)
    scores = weighted_sum(heads.ranking.text_weights, evidence)
    if k is None:
        return [Ranked(row, float(scores[row])) for row in top_k(scores, None, allowed).tolist()]
    hits, rows = [], top_k(scores, k, allowed)
    outputs = gallery.vectors.outputs[rows]
    probabilities = np.array([query.probability(c, outputs) for c in query.conditions]).reshape(
        len(query.conditions), len(rows)
    )
    for row, own in zip(rows.tolist(), probabilities.T, strict=True):
        why, fits = _reasons(heads, query, verdicts[:, row], own, gallery.flagged[row])
        hits.append(Ranked(row, float(scores[row]), (*why, f"text cosine {evidence[0, row]:.2f}"), fits))
    return hits


def _matched_by_record(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames whose record says what the model cannot recognise."""

    def matches(records: StatementMatcher) -> np.ndarray:
        verdicts = query.verdicts(records)
        if not query.unrecognised_clauses:
            return np.asarray((verdicts > 0).any(axis=0))
        # A record that leaves out a grade does not rule the frame out.
        grades = [row for row, condition in enumerate(query.conditions) if condition.role == "grade"]
        verdicts[grades] = np.where(verdicts[grades] < 0, -1, 1)
        return query.holds(verdicts, query.unrecognised_clauses) > 0

    return gallery.of_records(matches, False)


def _shows_organ(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames of an organ that was asked for: by their record, or else by the model."""
    stored = gallery.of_records(query.organ_verdicts, 0)
    return (stored > 0) | ((stored == 0) & gallery.vectors.outputs.in_blocks(query.predicts_organ))


def admissible(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames that may be hits, whatever the filters."""
    allowed = np.ones(len(gallery), bool)
    if query.organs:
        allowed &= gallery.cached(("organs", *query.organs), partial(_shows_organ, query=query))
    if query.blind:
        allowed &= gallery.cached(("recorded", query.statement), partial(_matched_by_record, query=query))
    return allowed


def _seen_by_model(gallery: Gallery, query: TextQuery, condition: Condition) -> np.ndarray:
    def sees(frames: Gallery) -> np.ndarray:
        probabilities = frames.vectors.outputs.in_blocks(partial(query.probability, condition))
        return (probabilities >= 0.5) & ~frames.flagged

    return gallery.cached(("seen", condition.scored_by), sees)


def _with_predictions(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Return the records' verdicts, with a yes where a record is silent and the model sees it."""
    verdicts = _verdicts(gallery, query)
    for verdict, condition in zip(verdicts, query.conditions, strict=False):
        if condition.exact:
            verdict += (verdict == 0) & _seen_by_model(gallery, query, condition)
    return verdicts


def matches_all_terms(gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames that fit every clause: by their record, or where that is silent by the model."""
    return query.holds(_with_predictions(gallery, query), query.clauses) > 0


def fits_query(heads: Heads, gallery: Gallery, query: TextQuery) -> np.ndarray:
    """Mark the frames that `search` would return with `fits`."""
    verdicts = (_with_predictions if heads.can.recognise_concepts else _verdicts)(gallery, query)
    if not len(verdicts):
        return np.zeros(len(gallery), bool)
    says_words = (verdicts[len(query.conditions) :] > 0).all(axis=0)
    return (query.holds(verdicts, query.clauses) > 0) & says_words & admissible(gallery, query)
