"""Leaderboards. The private one exists only once it is published."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from entrep.challenge.challenge import Challenge
from entrep.challenge.store import PRIVATE, PUBLIC
from entrep.challenge.submissions import ScoredSubmission, entries
from entrep.challenge.teams import teams
from entrep.core.errors import NotFound, Refused
from entrep.scoring.checking import COLUMNS
from entrep.scoring.resampling import class_draws, clearly_better, rank_draws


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


def _order(entry: ScoredSubmission) -> tuple[float, float, str, int]:
    # Equal figures that were summed in another order must still tie.
    first, *_, last = (round(entry.scores[name], 12) for name in COLUMNS[entry.track])
    return -first, -last, entry.at, entry.id


def _best_of_each_team(sent: list[ScoredSubmission]) -> dict[tuple[int, str], ScoredSubmission]:
    return {(entry.team_id, entry.track): entry for entry in sorted(sent, key=_order, reverse=True)}


def final_entries(challenge: Challenge, team: int | None = None) -> list[ScoredSubmission]:
    """Return each team's pick for each track, or where it made none its best on the public split."""
    sent = entries(challenge) if team is None else entries(challenge, "team = ?", team)
    picked = {key for (key,) in challenge.store.rows("SELECT submission FROM finals")}
    finals = _best_of_each_team(sent) | _best_of_each_team([entry for entry in sent if entry.id in picked])
    return sorted(finals.values(), key=lambda entry: entry.id)


def _draws(challenge: Challenge, entry: ScoredSubmission, split: str) -> np.ndarray:
    digest, truth = challenge.truth(split)
    if (entry.id, digest) not in challenge.draws:
        query = "SELECT outcomes FROM scores WHERE submission = ? AND split = ?"
        found, groups = json.loads(challenge.store.value(query, entry.id, split)), truth.groups[entry.track]
        right = [own[0] for own in truth.answers[entry.track].values()]
        draws = class_draws(right, found, groups) if entry.track == "cls" else rank_draws(found, groups)
        challenge.draws[entry.id, digest] = draws
    return challenge.draws[entry.id, digest]


def _standings(
    challenge: Challenge, chosen: list[ScoredSubmission], split: str, counts: Mapping[int, int]
) -> list[Standing]:
    out = {team.id for team in teams(challenge) if team.disqualified}
    ranked = sorted((entry for entry in chosen if entry.team_id not in out), key=_order)
    draws, standings = [_draws(challenge, entry, split) for entry in ranked], []
    for at, (entry, own) in enumerate(zip(ranked, draws, strict=True)):
        level = next((n + 1 for n in range(at) if not clearly_better(draws[n], own)), None)
        ends = np.percentile(own, (2.5, 97.5), axis=0).T.tolist()
        intervals = {name: (low, high) for name, (low, high) in zip(COLUMNS[entry.track], ends, strict=True)}
        declared = entry.pretrained, entry.outside_data
        standings.append(
            Standing(
                at + 1,
                entry.team,
                entry.id,
                entry.at,
                entry.scores,
                intervals,
                level,
                counts[entry.team_id],
                *declared,
            )
        )
    return standings


def leaderboard(challenge: Challenge, track: str, split: str) -> Leaderboard:
    """The public one has each team's best submission, and the private one its final entry."""
    store, titles = challenge.store, {str(name): own.title for name, own in challenge.rules().tracks.items()}
    if track not in titles:
        raise NotFound(f"There is no such track. Choose from: {', '.join(titles)}.")
    with store.reading():
        if split == PRIVATE and not challenge.published():
            raise Refused("The private ranking is not published yet.")
        counts = dict(
            store.rows("SELECT team, count(*) FROM submissions WHERE track = ? GROUP BY team", track)
        )
        sent = entries(challenge, "track = ?", track)
        standings = _standings(challenge, [*_best_of_each_team(sent).values()], PUBLIC, counts)
        if split == PRIVATE:
            private = dict(store.rows("SELECT submission, figures FROM scores WHERE split = ?", PRIVATE))
            finals = [
                replace(entry, scores=json.loads(private[entry.id])) for entry in sent if entry.id in private
            ]
            team_of = {entry.id: entry.team_id for entry in sent}
            before = {team_of[own.submission]: own.rank for own in standings}
            standings = _standings(challenge, finals, PRIVATE, counts)
            standings = [replace(own, moved=before[team_of[own.submission]] - own.rank) for own in standings]
    first, *_, last = COLUMNS[track].values()
    rule = f"{first} ranks the teams. {last} breaks a tie, and then the earlier submission."
    return Leaderboard(track, titles[track], split, COLUMNS[track], standings, rule, challenge.synthetic)
