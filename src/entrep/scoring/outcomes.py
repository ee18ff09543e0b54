"""Each query's outcome, and the figures with bootstrap intervals that follow from a list of them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np

from entrep.scoring.bootstrap import bootstrap_class_scores, bootstrap_means, bootstrap_rank_scores
from entrep.scoring.checking import COLUMNS
from entrep.scoring.metrics import (
    Rankings,
    Relevant,
    average_precision,
    class_scores,
    first_relevant,
    recall_and_mrr,
)

TITLES = {
    "cls": "Classification",
    "type": "Normal or abnormal",
    "i2i": "Image to image",
    "t2i": "Text to image",
}
METRICS = dict.fromkeys(("cls", "type"), COLUMNS["cls"])
METRICS |= {track: COLUMNS[track] | {"map": "mAP"} for track in ("i2i", "t2i")}


@dataclass(frozen=True)
class Outcome:
    """`truth` is a class, or the best-ranked relevant frame. `answer` is a class, or the first hit.

    The bootstrap draws the queries of one `group` together. `rank` is None where nothing relevant was found.
    """

    track: str
    query: str
    group: int
    truth: str
    answer: str | None
    correct: bool
    probability: float | None = None
    rank: int | None = None
    average_precision: float | None = None
    fold: str | None = None


OUTCOME_COLUMNS = tuple(field.name for field in fields(Outcome) if field.name != "fold")


def class_outcomes(
    track: str, truth: Mapping[str, str], answers: Mapping[str, str], group_of: Mapping[str, int]
) -> Iterator[Outcome]:
    for frame, name in truth.items():
        yield Outcome(track, frame, group_of[frame], name, answers.get(frame), answers.get(frame) == name)


def rank_outcomes(
    track: str, truth: Relevant, rankings: Rankings, group_of: Mapping[str, int]
) -> Iterator[Outcome]:
    for query, relevant in truth.items():
        ranking = rankings.get(query, ())
        rank = first_relevant(relevant, ranking)
        wanted, first = ranking[rank - 1] if rank else min(relevant), next(iter(ranking), None)
        precision = average_precision(relevant, ranking)
        yield Outcome(track, query, group_of[query], wanted, first, rank == 1, None, rank, precision)


def by_track(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    tracks: dict[str, list[Outcome]] = {track: [] for track in TITLES}
    for outcome in outcomes:
        tracks[outcome.track].append(outcome)
    return {track: members for track, members in tracks.items() if members}


def metrics_and_draws(outcomes: Sequence[Outcome]) -> tuple[np.ndarray, np.ndarray]:
    """Return one track's `METRICS`, and draws × those. The same queries in the same order draw alike."""
    groups = [outcome.group for outcome in outcomes]
    if outcomes[0].track in ("cls", "type"):
        truth = {outcome.query: outcome.truth for outcome in outcomes}
        answers = {outcome.query: outcome.answer for outcome in outcomes if outcome.answer}
        draws = bootstrap_class_scores([*truth.values()], [o.answer or "" for o in outcomes], groups)
        return np.array(astuple(class_scores(truth, answers))[:4]), draws
    ranks = [outcome.rank for outcome in outcomes]
    precisions = np.array([[outcome.average_precision] for outcome in outcomes])
    draws = np.c_[bootstrap_rank_scores(ranks, groups), bootstrap_means(precisions, groups)]
    return np.array([*recall_and_mrr(ranks).values(), precisions.mean()]), draws
