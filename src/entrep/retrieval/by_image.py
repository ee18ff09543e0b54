"""Rank a gallery by a frame: other views of the same site, or similar cases from other patients."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from entrep.model.heads.bundle import Heads
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.fusion import fuse_by_position, weighted_sum
from entrep.retrieval.gallery import Gallery, Ranked
from entrep.retrieval.rerank import DEPTH, max_sim
from entrep.retrieval.top_k import cosines, top_k

_EPSILON = 0.01


def same_region(gallery: np.ndarray, query: np.ndarray, levels: Sequence[int] | None = None) -> np.ndarray:
    """Regions with one number in `levels` count as the same."""
    numbers = np.arange(len(query)) if levels is None else np.asarray(levels)
    return np.einsum("nr,r->n", gallery, (numbers[:, None] == numbers) @ query)


def _why(cosine: float, region: float, heads: Heads) -> tuple[str, ...]:
    place = "the same region" if region >= 0.5 else "another region"
    return f"image cosine {cosine:.2f}", *([f"the model sees {place}"] if heads.region else [])


def same_view(
    heads: Heads,
    gallery: Gallery,
    query: FrameVectors,
    patches: np.ndarray | None,
    k: int | None,
    allowed: np.ndarray,
) -> list[Ranked]:
    """Recall by cosine, favour the query's region, and rerank the best few by their patches.

    A full ranking, as for scoring, comes without reasons.
    """
    ranking = heads.ranking
    similarities = cosines(gallery.vectors.image, query.image)
    levels = ranking.gate_levels if ranking.gate else None
    region = same_region(gallery.vectors.outputs.regions, query.outputs.regions, levels)
    scores = similarities + ranking.gate * region
    rows = top_k(scores, k and max(k, DEPTH), allowed).tolist()
    hits = [Ranked(n, float(scores[n]), _why(similarities[n], region[n], heads) if k else ()) for n in rows]
    if ranking.rerank and patches is not None and gallery.patches and (top := hits[:DEPTH]):
        matches = [max_sim(patches, gallery.patches(hit.row)) for hit in top]
        fused = top[-1].score + fuse_by_position(matches, ranking.rerank)
        hits[:DEPTH] = [
            replace(top[n], score=float(fused[n]), why=(*top[n].why, f"patch match {matches[n]:.2f}"))
            for n in top_k(fused)
        ]
    return hits[:k]


def _log_agreements(heads: Heads, outputs: HeadOutputs, query: HeadOutputs) -> np.ndarray:
    findings, query_findings = heads.concepts.learnt(outputs), heads.concepts.learnt(query)
    agree = findings * query_findings + (1 - findings) * (1 - query_findings)
    region = same_region(outputs.regions, query.regions)
    return np.array([np.log(region + _EPSILON), np.log(agree + _EPSILON).sum(axis=1)])


def evidence_of_cases(heads: Heads, vectors: FrameVectors, query: FrameVectors) -> np.ndarray:
    """Return 3 × frames: the image cosine, and the log-probabilities of the same region and findings."""
    logs = _log_agreements(heads, vectors.outputs, query.outputs)
    return np.array([cosines(vectors.image, query.image), *logs])


def case_scores_without_image(heads: Heads, outputs: HeadOutputs, query: HeadOutputs) -> np.ndarray:
    """Return the part of a similar case's score that its region and findings give."""
    _, *weights = heads.ranking.cases
    return outputs.in_blocks(lambda block: weighted_sum(weights, _log_agreements(heads, block, query)))


def same_patient(similarities: np.ndarray, groups: np.ndarray, group: int, limit: float) -> np.ndarray:
    """Mark the frames of one frame's patient, given their cosines with it.

    Where either of two frames has no known group, a cosine above `limit` counts as the same patient.
    """
    alike = similarities > limit
    if group:
        return (groups == group) | (alike & (groups == 0))
    return alike | np.isin(groups, groups[alike & (groups > 0)])


def similar_cases(
    heads: Heads, gallery: Gallery, query: FrameVectors, group: int, k: int, allowed: np.ndarray
) -> list[Ranked]:
    """Return one frame for each patient other than the query's, whose `group` is 0 if unknown."""
    images, limit = gallery.vectors.image, heads.ranking.same_patient
    evidence = evidence_of_cases(heads, gallery.vectors, query)
    scores = weighted_sum(heads.ranking.cases, evidence)
    groups = np.zeros(len(gallery), int) if gallery.groups is None else gallery.groups

    allowed = allowed & ~same_patient(evidence[0], groups, group, limit)
    hits: list[Ranked] = []
    while len(hits) < k and allowed.any():
        # A flagged frame is of no use as a reference case, so it comes last.
        readable = allowed & ~gallery.flagged
        row = int(top_k(scores, 1, readable if readable.any() else allowed)[0])
        hits.append(Ranked(row, float(scores[row]), _why(evidence[0, row], np.exp(evidence[1, row]), heads)))
        allowed &= ~same_patient(cosines(images, images[row]), groups, groups[row], limit)
        allowed[row] = False
    return hits
