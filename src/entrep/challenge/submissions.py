"""Take a submission: check it, score it on the public split, and store it within its quota."""

import json
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from pathlib import PurePosixPath

from entrep.challenge import teams
from entrep.challenge.challenge import Challenge
from entrep.challenge.rules import Phase
from entrep.challenge.store import PUBLIC
from entrep.challenge.teams import Team
from entrep.challenge.truth import SplitTruth
from entrep.core.errors import EntrepError, NotFound, OverQuota, Refused
from entrep.core.files import digest_of
from entrep.core.names import normalize_text
from entrep.scoring.checking import Answers, BadSubmission, outcomes, track_metrics
from entrep.scoring.submission import parse_submission

MAX_DECLARATION = 2000
_MAX_NAME = 100


@dataclass(frozen=True)
class Upload:
    """Without a `track`, the file's name or content tells it."""

    name: str
    content: bytes
    pretrained: str
    outside_data: str
    track: str | None = None


@dataclass(frozen=True)
class ScoredSubmission:
    """An accepted submission. `scores` are on the public split, as shares from 0 to 1.

    `repeated` is true only in the answer to a file that the team had already sent.
    """

    id: int
    team_id: int
    team: str
    track: str
    phase: str
    at: str
    file: str
    sha256: str
    pretrained: str
    outside_data: str
    scores: dict[str, float]
    repeated: bool = False


def entries(challenge: Challenge, where: str = "1", *values: object) -> list[ScoredSubmission]:
    rows = challenge.store.rows(
        "SELECT submissions.id, team, name, track, phase, at, file, sha256, pretrained, outside_data, figures"
        " FROM submissions JOIN teams ON teams.id = team JOIN scores ON submission = submissions.id"
        f" WHERE split = ? AND {where} ORDER BY submissions.id",
        PUBLIC,
        *values,
    )
    return [ScoredSubmission(*row[:-1], json.loads(row[-1])) for row in rows]  # type: ignore[call-arg]


def _timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat(timespec="milliseconds")


def _quotas(challenge: Challenge, team: Team, track: str, phase: Phase, moment: datetime) -> dict[str, int]:
    """Return how many submissions are left under each quota. Counting by time survives a renamed phase."""
    local = phase.local(moment)
    midnight = max(datetime.combine(local.date(), time(), local.tzinfo), phase.opens)
    query = "SELECT count(*) FROM submissions WHERE team = ? AND track = ? AND at >= ?"
    quotas = {
        f"its {phase.quota} submissions in this phase": (phase.quota, phase.opens),
        f"its {phase.daily_quota} submissions today ({phase.time_zone})": (phase.daily_quota, midnight),
    }
    return {
        name: max(0, quota - challenge.store.value(query, team.id, track, _timestamp(since)))
        for name, (quota, since) in quotas.items()
        if quota is not None
    }


def left_for(challenge: Challenge, team: Team, track: str) -> int | None:
    """Return how many the team may still send today, or None without a quota."""
    phase = challenge.rules().phase_at(moment := datetime.now(UTC))
    if phase is None or challenge.published():
        return 0
    return min(_quotas(challenge, team, track, phase, moment).values(), default=None)


def check_not_published(challenge: Challenge) -> None:
    if challenge.published():
        raise Refused("The challenge is over: its ranking is published.")


def scored(track: str, truth: SplitTruth, answers: Answers) -> tuple[str, str]:
    """Return the figures and each query's outcome, as they are stored."""
    per_query = outcomes(track, truth.answers[track], answers)
    return json.dumps(track_metrics(track, truth.answers[track], per_query)), json.dumps(per_query)


def _declared(text: str, what: str) -> str:
    if not 0 < len(text := normalize_text(text)) <= MAX_DECLARATION:
        limit = f"{MAX_DECLARATION:,} characters"
        raise EntrepError(f'Declare your {what}, or write "none". The limit is {limit}.')
    return text


def submit(
    challenge: Challenge, team: Team, upload: Upload, arrived: datetime | None = None
) -> ScoredSubmission:
    """A refused submission costs no quota. An accepted one is committed to disk before this returns.

    The same file and declarations again, as after a double click or a retry, give the first submission.
    """
    store, rules, questions = challenge.store, challenge.rules(), challenge.questions
    arrived = arrived or datetime.now(UTC)
    teams.check_admitted(challenge, team)
    check_not_published(challenge)
    if (phase := rules.phase_at(arrived)) is None:
        raise Refused(rules.why_closed(arrived))
    weights = _declared(upload.pretrained, "pretrained weights")
    outside = _declared(upload.outside_data, "outside data")
    name = PurePosixPath(normalize_text(upload.name).replace("\\", "/")).name[-_MAX_NAME:] or "submission"
    submission = parse_submission(upload.content, name, questions.limits(rules.max_upload_mib * 2**20))
    if (track := upload.track or questions.track_of(submission, rules.tracks)) not in rules.tracks:
        problem = f'"{track[:20]}" is not a track here. Choose from: {", ".join(rules.tracks)}.'
        raise BadSubmission(name, [problem])
    answers, sha256 = questions.check(submission, track), digest_of(upload.content)
    predictions = digest_of(json.dumps([answers[query][0] for query in questions.queries[track]]).encode())
    digest, truth = challenge.truth(PUBLIC)
    scores = scored(track, truth, answers)
    with store.writing():
        check_not_published(challenge)
        same = "team = ? AND track = ? AND sha256 = ? AND pretrained = ? AND outside_data = ?"
        for earlier in entries(challenge, same, team.id, track, sha256, weights, outside):
            return replace(earlier, repeated=True)
        for quota, left in _quotas(challenge, team, track, phase, arrived).items():
            if not left:
                raise OverQuota(f"This team has used {quota} for the {track} track.")
        if challenge.truth_digest(PUBLIC) != digest:  # The ground truth was corrected meanwhile.
            scores = scored(track, challenge.truth(PUBLIC)[1], answers)
        store.run("INSERT OR IGNORE INTO files VALUES (?, ?)", sha256, upload.content)
        row = team.id, track, phase.name, _timestamp(arrived), name, sha256, predictions, weights, outside
        key = store.run("INSERT INTO submissions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)
        store.run("INSERT INTO scores VALUES (?, ?, ?, ?)", key, PUBLIC, *scores)
        store.log(team.name, "submitted", submission=key, track=track, sha256=sha256)
        return entries(challenge, "submissions.id = ?", key)[0]


def file_of(challenge: Challenge, submission: int) -> bytes:
    query = "SELECT content FROM files JOIN submissions USING (sha256) WHERE id = ?"
    if (content := challenge.store.value(query, submission)) is None:
        raise NotFound(f"There is no submission {submission}.")
    return bytes(content)
