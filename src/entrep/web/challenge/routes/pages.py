"""The challenge's pages. They are plain forms, and work without their script."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from entrep.challenge import finals, organising, results, teams
from entrep.challenge.challenge import Challenge
from entrep.challenge.teams import Team
from entrep.core.errors import EntrepError
from entrep.scoring.checking import COLUMNS
from entrep.web.access import AccessDep, AccountDep, access_of
from entrep.web.accounts import Account
from entrep.web.app_factory import refusal_of, templates
from entrep.web.challenge import context
from entrep.web.challenge.context import ORGANISER, ChallengeDep, OrganiserDep, Split, SubmissionDep, TeamDep

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=2000)]
_TEMPLATES = templates("entrep.web.challenge")
_TEMPLATES.filters["percent"] = lambda share, digits=2: f"{100 * share:.{digits}f}"
_TEMPLATES.filters["utc"] = lambda stamp: f"{stamp[:10]} {stamp[11:16]} UTC"
# A page overrides these defaults.
_TEMPLATES.globals |= {"columns": COLUMNS, "problems": (), "token": None, "sent": None, "rescored": None}
_SUBMISSIONS = "/team/submissions"
_SIGNED_OUT = {
    "file": "Your session had ended, so your file was not submitted. Sign in, and send it again.",
    "form": "Your session had ended, so nothing was changed. Sign in, and try again.",
}


def _page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    challenge: Challenge = request.app.state.challenge
    shared = {"challenge": challenge, "rules": challenge.rules(), "published": challenge.published()}
    me = access_of(request).who(request)
    shared |= {"me": me, "tokens": access_of(request).accounts.tokens(me) if me else []}
    shared |= {"path": request.url.path, "now": datetime.now(UTC)}
    html = _TEMPLATES.get_template(template).render(shared | values)
    return HTMLResponse(html.encode(errors="replace"), status)


def _redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


def _home_of(account: Account) -> str:
    return "/organiser" if account.role == ORGANISER else "/team"


def error_page(request: Request, status: int, message: str) -> Response:
    is_upload = request.method == "POST" and request.url.path == _SUBMISSIONS
    account, challenge = access_of(request).who(request), request.app.state.challenge
    # An upload's size is checked before its session.
    if status == 401 or (status == 413 and is_upload and account is None):
        lost = "" if request.method == "GET" else f"?lost={'file' if is_upload else 'form'}"
        return _redirect(f"/sign-in{lost}")
    if is_upload and account and account.role != ORGANISER:
        team = teams.enrol(challenge, account.id, account.name)
        return _team_page(request, challenge, team, status=status, problems=[message])
    return _page(request, "page.html", status, problems=[message])


def _submit_form(step: Callable[[], Response], page: Callable[..., Response]) -> Response:
    """Show a form again with what was wrong."""
    try:
        return step()
    except (EntrepError, HTTPException) as error:
        status, message = refusal_of(error)
        return page(status=status, problems=getattr(error, "problems", [message]))


@router.get("/")
def leaderboards(request: Request, challenge: ChallengeDep, split: Split | None = None) -> Response:
    name = split or results.latest_split(challenge)
    return _page(request, "home.html", boards=results.boards(challenge, name), split=name)


@router.get("/register")
@router.get("/sign-in")
def door(request: Request, lost: Literal["file", "form"] | None = None) -> Response:
    return _page(request, "door.html", name="", problems=[_SIGNED_OUT[lost]] if lost else [])


@router.post("/register")
@router.post("/sign-in")
def enter(
    request: Request, challenge: ChallengeDep, access: AccessDep, name: Text = "", password: Text = ""
) -> Response:
    def step() -> Response:
        if request.url.path == "/register":
            account = context.register(request, challenge, name, password)
        else:
            account = access.verify(request, name, password)
        return access.start_session(request, _redirect(_home_of(account)), account)

    return _submit_form(step, lambda **values: _page(request, "door.html", name=name, **values))


@router.post("/sign-out")
def sign_out(request: Request, access: AccessDep) -> Response:
    return access.end_session(request, _redirect("/"))


@router.post("/password")
def change_password(
    request: Request, access: AccessDep, account: AccountDep, old: Text = "", new: Text = ""
) -> Response:
    def step() -> Response:
        access.accounts.set_password(access.verify(request, account.name, old), new)
        return access.start_session(request, _redirect("/"), account)

    return _submit_form(step, lambda **values: _page(request, "page.html", **values))


def _team_page(request: Request, challenge: Challenge, team: Team, **values: Any) -> Response:
    """The form starts with the declarations of the team's last submission."""
    team_status = context.status_of(challenge, team)
    last = vars(team_status.submissions[-1]) if team_status.submissions else {}
    declared = {name: last.get(name, "") for name in ("pretrained", "outside_data")}
    return _page(request, "team.html", team_status=team_status, **(declared | values))


@router.get("/team")
def team_page(
    request: Request, challenge: ChallengeDep, team: TeamDep, sent: int | None = None, repeated: bool = False
) -> Response:
    return _team_page(request, challenge, team, sent=sent, repeated=repeated)


@router.post("/team/agreement")
def accept(challenge: ChallengeDep, team: TeamDep, version: Text) -> Response:
    teams.accept(challenge, team, version)
    return _redirect("/team")


@router.post(_SUBMISSIONS)
def submit(request: Request, challenge: ChallengeDep, team: TeamDep, sent: SubmissionDep) -> Response:
    def step() -> Response:
        entry = sent.submit(challenge, team)
        return _redirect(f"/team?sent={entry.id}{'&repeated=1' * entry.repeated}")

    declared = {"pretrained": sent.pretrained, "outside_data": sent.outside_data}
    return _submit_form(step, lambda **values: _team_page(request, challenge, team, **declared, **values))


@router.post("/team/final")
def pick_final(challenge: ChallengeDep, team: TeamDep, submission: Annotated[int, Form()]) -> Response:
    finals.pick(challenge, team, submission)
    return _redirect("/team#submissions")


@router.post("/team/final/{track}/unpick")
def unpick_final(track: str, challenge: ChallengeDep, team: TeamDep) -> Response:
    finals.unpick(challenge, team, track)
    return _redirect("/team#submissions")


@router.post("/team/token")
def new_token(
    request: Request, challenge: ChallengeDep, team: TeamDep, access: AccessDep, account: AccountDep
) -> Response:
    return _team_page(request, challenge, team, token=access.accounts.issue(account))


@router.post("/organiser/token")
def new_organiser_token(
    request: Request, challenge: ChallengeDep, who: OrganiserDep, access: AccessDep
) -> Response:
    token = access.accounts.issue(who)
    return _page(request, "organiser.html", audit=organising.audit(challenge), token=token)


@router.post("/tokens/{token}/revoke")
def revoke_token(token: int, access: AccessDep, account: AccountDep) -> Response:
    access.accounts.revoke(account, token)
    return _redirect(f"{_home_of(account)}#tokens")


@router.get("/organiser")
def organiser_page(request: Request, challenge: ChallengeDep, _: OrganiserDep) -> Response:
    return _page(request, "organiser.html", audit=organising.audit(challenge))


@router.post("/organiser/rescore")
def rescore(request: Request, challenge: ChallengeDep, who: OrganiserDep) -> Response:
    rescored = organising.rescore(challenge, who.name)
    return _page(request, "organiser.html", audit=organising.audit(challenge), rescored=rescored)


@router.post("/organiser/teams/{team}")
def disqualify(
    team: int, challenge: ChallengeDep, who: OrganiserDep, reason: Text = "", reinstate: Text = ""
) -> Response:
    teams.disqualify(challenge, teams.numbered(challenge, team), None if reinstate else reason, who.name)
    return _redirect("/organiser#teams")


@router.post("/organiser/publish")
def publish(challenge: ChallengeDep, who: OrganiserDep, early: Text = "") -> Response:
    organising.publish(challenge, who.name, bool(early))
    return _redirect("/")
