"""Final entries: the one submission of each team and track that is scored on the private split."""

from collections.abc import Iterable
from dataclasses import dataclass

from entrep.challenge.challenge import Challenge
from entrep.challenge.submissions import ScoredSubmission, check_not_published, entries
from entrep.challenge.teams import Team
from entrep.core.errors import NotFound
from entrep.scoring.checking import COLUMNS

_MOVED = "final moved"


@dataclass(frozen=True)
class FinalMove:
    """An unpicked final entry gave way to another, since a corrected truth made that one the best."""

    at: str
    track: str
    before: int
    after: int


def rank_key(entry: ScoredSubmission) -> tuple[float, float, str, int]:
    # Equal figures that were summed in another order must still tie.
    first, *_, last = (round(entry.scores[name], 12) for name in COLUMNS[entry.track])
    return -first, -last, entry.at, entry.id


def best_of_each_team(submitted: Iterable[ScoredSubmission]) -> dict[tuple[int, str], ScoredSubmission]:
    return {(entry.team_id, entry.track): entry for entry in sorted(submitted, key=rank_key, reverse=True)}


def picks(challenge: Challenge, team: int | None = None) -> list[int]:
    """Return the final entries that no longer follow the public scores. Publishing fixes them all."""
    query = "SELECT submission FROM finals WHERE team = coalesce(?, team) ORDER BY submission"
    return [key for (key,) in challenge.store.rows(query, team)]


def final_entries(challenge: Challenge, team: int | None = None) -> list[ScoredSubmission]:
    """Return each team's pick for each track, or where it made none its best on the public split."""
    submitted = entries(challenge) if team is None else entries(challenge, "team = ?", team)
    picked = set(picks(challenge, team))
    finals = best_of_each_team(submitted) | best_of_each_team(e for e in submitted if e.id in picked)
    return sorted(finals.values(), key=lambda entry: entry.id)


def pick(challenge: Challenge, team: Team, submission: int) -> ScoredSubmission:
    with challenge.store.writing():
        check_not_published(challenge)
        if not (matches := entries(challenge, "submissions.id = ? AND team = ?", submission, team.id)):
            raise NotFound(f"This team has no submission {submission}.")
        [entry] = matches
        challenge.store.run("INSERT OR REPLACE INTO finals VALUES (?, ?, ?)", team.id, entry.track, entry.id)
        challenge.store.log(team.name, "picked", submission=submission, track=entry.track)
    return entry


def unpick(challenge: Challenge, team: Team, track: str) -> None:
    """Let the track's final entry follow the team's best public score again."""
    store, where = challenge.store, "FROM finals WHERE team = ? AND track = ?"
    with store.writing():
        check_not_published(challenge)
        if (submission := store.value(f"SELECT submission {where}", team.id, track)) is None:
            raise NotFound("This team has picked no final entry for that track.")
        store.run(f"DELETE {where}", team.id, track)
        store.log(team.name, "unpicked", submission=submission, track=track)


def log_moves(challenge: Challenge, before: Iterable[ScoredSubmission]) -> int:
    """Record each final entry that is no longer the one it was, for its team to see. Return how many."""
    earlier = best_of_each_team(before)
    pairs = [(earlier[entry.team_id, entry.track], entry) for entry in final_entries(challenge)]
    moved = [(old, new) for old, new in pairs if old.id != new.id]
    for old, new in moved:
        challenge.store.log("entrep", _MOVED, team=new.team, track=new.track, before=old.id, after=new.id)
    return len(moved)


def unanswered_moves(challenge: Challenge, team: Team) -> list[FinalMove]:
    """Return the latest move to each of the team's unpicked final entries."""
    unpicked = {entry.id for entry in final_entries(challenge, team.id)} - set(picks(challenge, team.id))
    latest = {event.details["after"]: event for event in challenge.store.events(_MOVED)}
    return [
        FinalMove(event.at, event.details["track"], event.details["before"], after)
        for after, event in latest.items()
        if after in unpicked
    ]
