"""What the challenge's pages and API share: who is asking, and the steps that both offer."""

import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import Depends, File, Form, HTTPException, Request, UploadFile

from entrep.challenge import finals, submissions, teams
from entrep.challenge.challenge import Challenge
from entrep.challenge.finals import FinalMove
from entrep.challenge.ranking import Standing, leaderboard
from entrep.challenge.store import PRIVATE
from entrep.challenge.submissions import ScoredSubmission, Upload
from entrep.challenge.teams import Team
from entrep.core.errors import Refused
from entrep.web.access import access_of, address_of, require_role
from entrep.web.accounts import Account

ROLES = TEAM, ORGANISER = "team", "organiser"
_MAX_REGISTRATIONS_PER_ADDRESS = 60
# Uploads wait on disk, and only this many are in memory at once.
_SCORING = threading.Semaphore(2)

Split = Literal["public", "private"]


def _challenge(request: Request) -> Challenge:
    return request.app.state.challenge


ChallengeDep = Annotated[Challenge, Depends(_challenge)]
OrganiserDep = Annotated[Account, Depends(require_role(ORGANISER))]


def _team(challenge: ChallengeDep, account: Annotated[Account, Depends(require_role(TEAM))]) -> Team:
    if account.role != TEAM:
        raise HTTPException(403, "That is for teams. Register one to take part.")
    return teams.enrol(challenge, account.id, account.name)


TeamDep = Annotated[Team, Depends(_team)]


@dataclass(frozen=True)
class TeamStatus:
    """`left` is how many submissions each track still takes today, or None without a quota.

    Of the `finals`, those that are not `picked` follow the best public score, and `moved` says where a
    rescore changed one. `private` has the team's standing in each track, once that is published.
    """

    team: Team
    accepted: bool
    left: dict[str, int | None]
    submissions: list[ScoredSubmission]
    finals: list[int]
    picked: list[int] = field(default_factory=list)
    moved: list[FinalMove] = field(default_factory=list)
    private: dict[str, Standing] = field(default_factory=dict)


def status_of(challenge: Challenge, team: Team) -> TeamStatus:
    tracks = challenge.rules().tracks
    final_ids = [entry.id for entry in finals.final_entries(challenge, team.id)]
    boards = [leaderboard(challenge, track, PRIVATE) for track in tracks] if challenge.published() else []
    return TeamStatus(
        team,
        teams.has_accepted(challenge, team),
        {track: submissions.left_for(challenge, team, track) for track in tracks},
        submissions.entries(challenge, "team = ?", team.id),
        final_ids,
        finals.picks(challenge, team.id),
        finals.unanswered_moves(challenge, team),
        {board.track: row for board in boards for row in board.standings if row.submission in final_ids},
    )


def register(request: Request, challenge: Challenge, name: str, password: str) -> Account:
    if challenge.rules().registration != "open" or challenge.published():
        raise Refused("Registration is closed.")
    access = access_of(request)
    access.throttle.count(("register", address_of(request)), _MAX_REGISTRATIONS_PER_ADDRESS)
    account = access.accounts.add(name, TEAM, password)
    teams.enrol(challenge, account.id, account.name)
    return account


@dataclass
class SubmissionForm:
    """A submission's form. It counts as sent once it is fully uploaded, however long it then waits."""

    file: Annotated[UploadFile, File(description="A zip with one JSON file, or bare JSON")]
    pretrained: Annotated[str, Form(description='The pretrained weights that were used, or "none"')] = ""
    outside_data: Annotated[str, Form(description='The outside data that was used, or "none"')] = ""
    track: Annotated[str, Form(description="cls, i2i or t2i, if the file does not tell")] = ""

    def __post_init__(self) -> None:
        self._arrived = datetime.now(UTC)

    def submit(self, challenge: Challenge, team: Team) -> ScoredSubmission:
        with _SCORING:
            content = self.file.file.read()
            upload = Upload(self.file.filename or "", content, self.pretrained, self.outside_data, self.track)
            return submissions.submit(challenge, team, upload, self._arrived)


SubmissionDep = Annotated[SubmissionForm, Depends()]
