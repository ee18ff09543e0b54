"""Rank a gallery by a frame: other views of the same site, or like cases from other patients."""

from dataclasses import replace

import numpy as np

from entrep.heads.bundle import Heads
from entrep.runtime.gallery import Gallery, Ranked, Vectors
from entrep.search.agreement import case_evidence, same_region
from entrep.search.order import best, cosines
from entrep.search.rerank import DEPTH, fuse, match


def _why(cosine: float, region: float, heads: Heads) -> tuple[str, ...]:
    place = "the same region" if region >= 0.5 else "another region"
    return f"image cosine {cosine:.2f}", *([f"the model sees {place}"] if heads.region else [])


def same_view(
    heads: Heads,
    gallery: Gallery,
    query: Vectors,
    patches: np.ndarray | None,
    k: int | None,
    allowed: np.ndarray,
) -> list[Ranked]:
    """Recall by cosine, favour the query's region, and rerank the best few by their patches.

    A full ranking, as for scoring, comes without reasons.
    """
    ranking, count = heads.ranking, heads.concepts.regions
    near = cosines(gallery.vectors.image, query.image)
    levels = ranking.gate_levels if ranking.gate else None
    region = same_region(gallery.vectors.evidence[:, :count], query.evidence[:count], levels)
    scores = near + ranking.gate * region
    rows = best(scores, k and max(k, DEPTH), allowed).tolist()
    hits = [Ranked(row, float(scores[row]), _why(near[row], region[row], heads) if k else ()) for row in rows]
    if ranking.rerank and patches is not None and gallery.patches and (top := hits[:DEPTH]):
        matches = [match(patches, gallery.patches(hit.row)) for hit in top]
        fused = top[-1].score + fuse(matches, ranking.rerank)
        hits[:DEPTH] = [
            replace(top[n], score=float(fused[n]), why=(*top[n].why, f"patch match {matches[n]:.2f}"))
            for n in best(fused)
        ]
    return hits[:k]


def evidence_of_cases(heads: Heads, vectors: Vectors, query: Vectors) -> np.ndarray:
    concepts = heads.concepts
    region = same_region(vectors.evidence[:, : concepts.regions], query.evidence[: concepts.regions])
    findings = concepts.learnt(vectors.evidence), concepts.learnt(query.evidence)
    return case_evidence(cosines(vectors.image, query.image), region, *findings)


def same_patient(near: np.ndarray, groups: np.ndarray, own: int, limit: float) -> np.ndarray:
    """Mark the frames of one frame's patient, given their cosines with it.

    Where either of two frames has no stated group, looking nearly the same stands in for it.
    """
    alike = near > limit
    if own:
        return (groups == own) | (alike & (groups == 0))
    return alike | np.isin(groups, groups[alike & (groups > 0)])


def similar_cases(
    heads: Heads, gallery: Gallery, query: Vectors, group: int, k: int, allowed: np.ndarray
) -> list[Ranked]:
    """Give one frame a patient, and none of the query's, whose `group` is 0 if it is not known."""
    images, limit = gallery.vectors.image, heads.ranking.same_patient
    evidence = evidence_of_cases(heads, gallery.vectors, query)
    scores = np.einsum("k,kn->n", heads.ranking.cases, evidence)
    groups = np.zeros(len(gallery), int) if gallery.groups is None else gallery.groups

    allowed = allowed & ~same_patient(evidence[0], groups, group, limit)
    hits: list[Ranked] = []
    while len(hits) < k and allowed.any():
        # A frame that cannot be read is no case to learn from, so it comes last.
        readable = allowed & ~gallery.flagged
        row = int(best(scores, 1, readable if readable.any() else allowed)[0])
        hits.append(Ranked(row, float(scores[row]), _why(evidence[0, row], np.exp(evidence[1, row]), heads)))
        allowed &= ~same_patient(cosines(images, images[row]), groups, groups[row], limit)
        allowed[row] = False
    return hits
