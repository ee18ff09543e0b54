"""What only the organiser does: rescore, publish and audit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from entrep.challenge.challenge import Challenge
from entrep.challenge.finals import final_entries, log_moves, picks
from entrep.challenge.store import PRIVATE, PUBLIC, Event
from entrep.challenge.submissions import ScoredSubmission, check_not_published, entries, file_of, scored
from entrep.challenge.teams import Team, teams
from entrep.challenge.truth import TRUTH, read_truth, unread_tables
from entrep.core.database import now
from entrep.core.errors import Refused
from entrep.core.files import MAX_FILE_BYTES, digest_of
from entrep.scoring.submission import parse_submission


@dataclass(frozen=True)
class Acceptance:
    team: str
    version: str
    at: str


@dataclass(frozen=True)
class Twins:
    """Submissions of several teams whose first answers are all the same. Perfect submissions also match."""

    track: str
    teams: list[str]
    submissions: list[int]


@dataclass(frozen=True)
class Audit:
    """`problems` is empty while every file matches its hash and the log's hash chain is intact.

    `picked` are the `finals` that no longer follow the public scores.
    """

    teams: list[Team]
    acceptances: list[Acceptance]
    submissions: list[ScoredSubmission]
    finals: list[int]
    identical: list[Twins]
    log: list[Event]
    problems: list[str]
    picked: list[int] = field(default_factory=list)


def _score_again(challenge: Challenge, split: str, targets: Sequence[ScoredSubmission]) -> dict[str, Any]:
    """Call it in a transaction. Return what the log should say."""
    store, questions, changed = challenge.store, challenge.questions, 0
    limits = questions.limits(MAX_FILE_BYTES)
    truth = read_truth(folder := challenge.folder / TRUTH / split, questions, challenge.labels)
    digest, text = truth.stored()
    store.run("INSERT OR REPLACE INTO truths VALUES (?, ?, ?)", split, digest, text)
    for entry in targets:
        submission = parse_submission(file_of(challenge, entry.id), entry.file, limits)
        scores = scored(entry.track, truth, questions.check(submission, entry.track, accepted=True))
        old = store.value("SELECT figures FROM scores WHERE submission = ? AND split = ?", entry.id, split)
        changed += old not in (None, scores[0])
        store.run("INSERT OR REPLACE INTO scores VALUES (?, ?, ?, ?)", entry.id, split, *scores)
    unread = unread_tables(folder, questions)
    return {"truth": digest, "submissions": len(targets), "changed": changed, "unread_files": unread}


def rescore(challenge: Challenge, organiser: str) -> dict[str, dict[str, Any]]:
    """Score by the files in `truth/` as they are now. The private ones are read only once published."""
    with challenge.store.writing():
        finals = final_entries(challenge)
        summary = {PUBLIC: _score_again(challenge, PUBLIC, entries(challenge))}
        summary[PUBLIC]["finals_moved"] = log_moves(challenge, finals)
        if challenge.published():
            summary[PRIVATE] = _score_again(challenge, PRIVATE, finals)
        challenge.store.log(organiser, "rescored", **summary)
    return summary


def publish(challenge: Challenge, organiser: str, early: bool) -> None:
    """Fix the final entries, score them on the private split, and end the challenge."""
    store, last = challenge.store, challenge.rules().phases[-1]
    with store.writing():
        check_not_published(challenge)
        if not early and datetime.now(UTC) < last.closes:
            raise Refused(f'The phase "{last.name}" has not closed. To end the challenge now, publish early.')
        finals = final_entries(challenge)
        for entry in finals:
            store.run("INSERT OR REPLACE INTO finals VALUES (?, ?, ?)", entry.team_id, entry.track, entry.id)
        store.log(organiser, "published", **_score_again(challenge, PRIVATE, finals))
        store.set("published", now())


def _identical(challenge: Challenge, submitted: Sequence[ScoredSubmission]) -> list[Twins]:
    digests = dict(challenge.store.rows("SELECT id, predictions FROM submissions"))
    by_predictions: dict[tuple[str, str], list[ScoredSubmission]] = {}
    for entry in submitted:
        by_predictions.setdefault((entry.track, digests[entry.id]), []).append(entry)
    return [
        Twins(track, list(dict.fromkeys(entry.team for entry in group)), [entry.id for entry in group])
        for (track, _), group in by_predictions.items()
        if len({entry.team_id for entry in group}) > 1
    ]


def audit(challenge: Challenge) -> Audit:
    store = challenge.store
    accepted = "acceptances JOIN teams ON teams.id = team JOIN agreements ON digest = agreement"
    with store.reading():
        submitted, events = entries(challenge), store.events()
        logged = {e.details["submission"]: e.details["sha256"] for e in events if e.event == "submitted"}
        stored = {entry.id: digest_of(file_of(challenge, entry.id)) for entry in submitted}
        altered = [key for key in sorted(logged | stored) if logged.get(key) != stored.get(key)]
        problems = [f"Submission {key} does not match the log." for key in altered]
        if broken := store.first_broken_event():
            problems.append(f"The log was changed at event {broken}.")
        return Audit(
            teams(challenge),
            [Acceptance(*row) for row in store.rows(f"SELECT name, version, at FROM {accepted} ORDER BY at")],
            submitted,
            [entry.id for entry in final_entries(challenge)],
            _identical(challenge, submitted),
            events,
            problems,
            picks(challenge),
        )
