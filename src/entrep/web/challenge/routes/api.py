"""The challenge's JSON API."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from entrep.challenge import finals, organising, ranking, results, submissions, teams
from entrep.challenge.pack import PACK
from entrep.challenge.submissions import ScoredSubmission
from entrep.web.access import AccessDep, Credentials
from entrep.web.accounts import Account
from entrep.web.app_factory import Body, download, reply
from entrep.web.challenge import context
from entrep.web.challenge.context import ChallengeDep, OrganiserDep, Split, SubmissionDep, TeamDep, TeamStatus

router = APIRouter()


class Version(Body):
    version: str


class Pick(Body):
    submission: int


class Reason(Body):
    reason: str


class Publication(Body):
    early: bool = False


@router.get("/challenge", tags=["everyone"])
def about(challenge: ChallengeDep) -> Response:
    """The rules, with times in UTC."""
    more = {"classes": challenge.questions.classes, "synthetic": challenge.synthetic}
    return reply(challenge.rules().model_dump(mode="json") | more | {"published": challenge.published()})


@router.get("/leaderboards/{track}", response_model=ranking.Leaderboard, tags=["everyone"])
def leaderboard(track: str, challenge: ChallengeDep, split: Split = "public") -> Response:
    return reply(ranking.leaderboard(challenge, track, split))


@router.get("/results.{kind}", response_class=Response, tags=["everyone"])
def all_results(kind: Literal["csv", "tex"], challenge: ChallengeDep, split: Split = "public") -> Response:
    """Every track's leaderboard, as CSV or as LaTeX."""
    media = "text/csv" if kind == "csv" else "application/x-tex"
    return download(results.WRITERS[kind](results.boards(challenge, split)), f"{split}-results.{kind}", media)


@router.post("/teams", response_model=Account, status_code=201, tags=["teams"])
def register(body: Credentials, request: Request, challenge: ChallengeDep, access: AccessDep) -> Response:
    """It also signs the team in."""
    account = context.register(request, challenge, body.name, body.password)
    return access.start_session(request, reply(account, 201), account)


@router.get("/team", response_model=TeamStatus, tags=["teams"])
def own_team(challenge: ChallengeDep, team: TeamDep) -> Response:
    return reply(context.status_of(challenge, team))


@router.post("/agreement", tags=["teams"])
def accept(body: Version, challenge: ChallengeDep, team: TeamDep) -> Response:
    teams.accept(challenge, team, body.version)
    return reply({})


@router.get("/pack", response_class=FileResponse, tags=["teams"])
def pack(challenge: ChallengeDep, team: TeamDep) -> Response:
    teams.check_admitted(challenge, team)
    return FileResponse(challenge.folder / PACK, filename=PACK)


@router.post("/submissions", response_model=ScoredSubmission, status_code=201, tags=["teams"])
def submit(challenge: ChallengeDep, team: TeamDep, sent: SubmissionDep) -> Response:
    """A refusal lists its `problems`, and costs no quota. Nor does a file that is sent again."""
    return reply(sent.submit(challenge, team), 201)


@router.put("/final", response_model=ScoredSubmission, tags=["teams"])
def pick_final(body: Pick, challenge: ChallengeDep, team: TeamDep) -> Response:
    """Choose the entry that is scored on the private split, for its track."""
    return reply(finals.pick(challenge, team, body.submission))


@router.delete("/final/{track}", tags=["teams"])
def unpick_final(track: str, challenge: ChallengeDep, team: TeamDep) -> Response:
    """Let the track's final entry follow the best public score again."""
    finals.unpick(challenge, team, track)
    return reply({})


@router.get("/audit", response_model=organising.Audit, tags=["organiser"])
def audit(challenge: ChallengeDep, _: OrganiserDep) -> Response:
    return reply(organising.audit(challenge))


@router.get("/submissions/{submission}/file", response_class=Response, tags=["organiser"])
def submitted_file(submission: int, challenge: ChallengeDep, _: OrganiserDep) -> Response:
    content = submissions.file_of(challenge, submission)
    name = f"submission-{submission}.{'zip' if content.startswith(b'PK') else 'json'}"
    return download(content, name, "application/octet-stream")


@router.put("/teams/{team}/disqualification", tags=["organiser"])
def disqualify(team: int, body: Reason, challenge: ChallengeDep, who: OrganiserDep) -> Response:
    teams.disqualify(challenge, teams.numbered(challenge, team), body.reason, who.name)
    return reply({})


@router.delete("/teams/{team}/disqualification", tags=["organiser"])
def reinstate(team: int, challenge: ChallengeDep, who: OrganiserDep) -> Response:
    teams.disqualify(challenge, teams.numbered(challenge, team), None, who.name)
    return reply({})


@router.post("/rescore", tags=["organiser"])
def rescore(challenge: ChallengeDep, who: OrganiserDep) -> Response:
    """Score every submission by the files in `truth/` as they are now."""
    return reply(organising.rescore(challenge, who.name))


@router.post("/publish", tags=["organiser"])
def publish(body: Publication, challenge: ChallengeDep, who: OrganiserDep) -> Response:
    """End the challenge and show the private ranking. It cannot be taken back."""
    organising.publish(challenge, who.name, body.early)
    return reply({"published": challenge.published()})
