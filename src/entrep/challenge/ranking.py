"""Leaderboards, with 95% bootstrap intervals over groups. The private one exists only once published."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from entrep.challenge.challenge import Challenge
from entrep.challenge.finals import best_of_each_team, rank_key
from entrep.challenge.store import PRIVATE, PUBLIC
from entrep.challenge.submissions import ScoredSubmission, entries
from entrep.challenge.teams import teams
from entrep.core.errors import NotFound, Refused
from entrep.scoring.bootstrap import (
    bootstrap_class_scores,
    bootstrap_rank_scores,
    clearly_better,
    percentile_intervals,
)
from entrep.scoring.checking import COLUMNS


@dataclass(frozen=True)
class Standing:
    """`level_with` is the best rank that is not clearly better. `moved` is places gained since public."""

    rank: int
    team: str
    submission: int
    at: str
    scores: dict[str, float]
    intervals: dict[str, tuple[float, float]]
    level_with: int | None
    submissions: int
    pretrained: str
    outside_data: str
    moved: int | None = None


@dataclass(frozen=True)
class Leaderboard:
    track: str
    title: str
    split: str
    columns: dict[str, str]
    standings: list[Standing]
    tie_rule: str
    synthetic: bool


def _bootstrap_draws(challenge: Challenge, entry: ScoredSubmission, split: str) -> np.ndarray:
    digest, truth = challenge.truth(split)
    if (entry.id, digest) not in challenge.draws:
        query = "SELECT outcomes FROM scores WHERE submission = ? AND split = ?"
        outcomes = json.loads(challenge.store.value(query, entry.id, split))
        groups, answers = truth.groups[entry.track], truth.answers[entry.track]
        true = [relevant[0] for relevant in answers.values()]
        draws = (
            bootstrap_class_scores(true, outcomes, groups)
            if entry.track == "cls"
            else bootstrap_rank_scores(outcomes, groups)
        )
        challenge.draws[entry.id, digest] = draws
    return challenge.draws[entry.id, digest]


def _standings(
    challenge: Challenge, candidates: list[ScoredSubmission], split: str, counts: Mapping[int, int]
) -> list[Standing]:
    unranked = {team.id for team in teams(challenge) if team.disqualified or team.withdrawn}
    ranked = sorted((entry for entry in candidates if entry.team_id not in unranked), key=rank_key)
    draws, standings = [_bootstrap_draws(challenge, entry, split) for entry in ranked], []
    for index, entry in enumerate(ranked):
        level_with = next((n + 1 for n in range(index) if not clearly_better(draws[n], draws[index])), None)
        intervals = dict(zip(COLUMNS[entry.track], percentile_intervals(draws[index]), strict=True))
        result = entry.team, entry.id, entry.at, entry.scores, intervals, level_with, counts[entry.team_id]
        standings.append(Standing(index + 1, *result, entry.pretrained, entry.outside_data))
    return standings


def leaderboard(challenge: Challenge, track: str, split: str) -> Leaderboard:
    """The public one has each team's best submission, and the private one its final entry."""
    store = challenge.store
    titles = {str(name): settings.title for name, settings in challenge.rules().tracks.items()}
    if track not in titles:
        raise NotFound(f"There is no such track. Choose from: {', '.join(titles)}.")
    with store.reading():
        if split == PRIVATE and not challenge.published():
            raise Refused("The private ranking is not published yet.")
        submitted = entries(challenge, "track = ?", track)
        counts = Counter(entry.team_id for entry in submitted)
        standings = _standings(challenge, [*best_of_each_team(submitted).values()], PUBLIC, counts)
        if split == PRIVATE:
            private = dict(store.rows("SELECT submission, figures FROM scores WHERE split = ?", PRIVATE))
            finals = [replace(e, scores=json.loads(private[e.id])) for e in submitted if e.id in private]
            team_of = {entry.id: entry.team_id for entry in submitted}
            before = {team_of[row.submission]: row.rank for row in standings}
            standings = _standings(challenge, finals, PRIVATE, counts)
            standings = [replace(row, moved=before[team_of[row.submission]] - row.rank) for row in standings]
    first, *_, last = COLUMNS[track].values()
    rule = f"{first} ranks the teams. {last} breaks a tie, and then the earlier submission."
    return Leaderboard(track, titles[track], split, COLUMNS[track], standings, rule, challenge.synthetic)
