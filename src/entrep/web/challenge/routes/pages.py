"""The challenge's pages. They are plain forms, and need no script."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from entrep.challenge import organising, results, submissions, teams
from entrep.challenge.challenge import Challenge
from entrep.challenge.store import PRIVATE, PUBLIC
from entrep.challenge.teams import Team
from entrep.core.errors import EntrepError
from entrep.scoring.checking import COLUMNS
from entrep.web.access import AccessDep, AccountDep, access_of
from entrep.web.app_factory import refusal_of, templates
from entrep.web.challenge import context
from entrep.web.challenge.context import ORGANISER, ChallengeDep, OrganiserDep, SentForm, Split, TeamDep

router = APIRouter(include_in_schema=False)
Text = Annotated[str, Form(max_length=2000)]
_TEMPLATES = templates("entrep.web.challenge")


def _percent(share: float, digits: int = 2) -> str:
    return f"{100 * share:.{digits}f}"


_TEMPLATES.filters |= {"percent": _percent, "utc": lambda stamp: f"{stamp[:10]} {stamp[11:16]} UTC"}


def _page(request: Request, template: str, status: int = 200, **values: object) -> Response:
    challenge: Challenge = request.app.state.challenge
    shared = {"challenge": challenge, "rules": challenge.rules(), "published": challenge.published()}
    shared |= {
        "me": access_of(request).who(request),
        "path": request.url.path,
        "problems": (),
        "columns": COLUMNS,
    }
    return HTMLResponse(
        _TEMPLATES.get_template(template).render(shared | values).encode(errors="replace"), status
    )


def _to(path: str) -> Response:
    return RedirectResponse(path, 303)


def error_page(request: Request, status: int, message: str) -> Response:
    return _to("/sign-in") if status == 401 else _page(request, "page.html", status, problems=[message])


def _or_again(step: Callable[[], Response], page: Callable[..., Response]) -> Response:
    """Show a form again with what was wrong."""
    try:
        return step()
    except (EntrepError, HTTPException) as error:
        status, message = refusal_of(error)
        return page(status=status, problems=getattr(error, "problems", [message]))


@router.get("/")
def leaderboards(request: Request, challenge: ChallengeDep, split: Split | None = None) -> Response:
    shown = split or (PRIVATE if challenge.published() else PUBLIC)
    return _page(
        request, "home.html", boards=results.boards(challenge, shown), split=shown, now=datetime.now(UTC)
    )


@router.get("/register")
@router.get("/sign-in")
def door(request: Request) -> Response:
    return _page(request, "door.html", name="")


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
        return access.start_session(
            request, _to("/organiser" if account.role == ORGANISER else "/team"), account
        )

    return _or_again(step, lambda **values: _page(request, "door.html", name=name, **values))


@router.post("/sign-out")
def sign_out(request: Request, access: AccessDep) -> Response:
    return access.end_session(request, _to("/"))


@router.post("/password")
def change_password(
    request: Request, access: AccessDep, account: AccountDep, old: Text = "", new: Text = ""
) -> Response:
    def step() -> Response:
        access.accounts.set_password(access.verify(request, account.name, old), new)
        return access.start_session(request, _to("/"), account)

    return _or_again(step, lambda **values: _page(request, "page.html", **values))


def _team_page(
    request: Request, challenge: Challenge, team: Team, status: int = 200, **values: object
) -> Response:
    own = context.status_of(challenge, team)
    last = own.submissions[-1] if own.submissions else None
    declared = {
        "pretrained": last.pretrained if last else "",
        "outside_data": last.outside_data if last else "",
    }
    return _page(request, "team.html", status, own=own, **{"token": None, "sent": None, **declared, **values})


@router.get("/team")
def team_page(request: Request, challenge: ChallengeDep, team: TeamDep, sent: int | None = None) -> Response:
    return _team_page(request, challenge, team, sent=sent)


@router.post("/team/agreement")
def accept(challenge: ChallengeDep, team: TeamDep, version: Text) -> Response:
    teams.accept(challenge, team, version)
    return _to("/team")


@router.post("/team/submissions")
def submit(request: Request, challenge: ChallengeDep, team: TeamDep, sent: SentForm) -> Response:
    declared: dict[str, Any] = {"pretrained": sent.pretrained, "outside_data": sent.outside_data}
    return _or_again(
        lambda: _to(f"/team?sent={sent.submit(challenge, team).id}"),
        lambda **values: _team_page(request, challenge, team, **declared, **values),
    )


@router.post("/team/final")
def pick_final(challenge: ChallengeDep, team: TeamDep, submission: Annotated[int, Form()]) -> Response:
    submissions.pick_final(challenge, team, submission)
    return _to("/team#submissions")


@router.post("/team/token")
def new_token(
    request: Request, challenge: ChallengeDep, team: TeamDep, access: AccessDep, account: AccountDep
) -> Response:
    return _team_page(request, challenge, team, token=access.accounts.issue(account))


@router.get("/organiser")
def organiser_page(request: Request, challenge: ChallengeDep, _: OrganiserDep) -> Response:
    return _page(
        request, "organiser.html", audit=organising.audit(challenge), rescored=None, now=datetime.now(UTC)
    )


@router.post("/organiser/rescore")
def rescore(request: Request, challenge: ChallengeDep, who: OrganiserDep) -> Response:
    done = organising.rescore(challenge, who.name)
    return _page(
        request, "organiser.html", audit=organising.audit(challenge), rescored=done, now=datetime.now(UTC)
    )


@router.post("/organiser/teams/{team}")
def disqualify(
    team: int, challenge: ChallengeDep, who: OrganiserDep, reason: Text = "", reinstate: Text = ""
) -> Response:
    teams.disqualify(challenge, teams.numbered(challenge, team), None if reinstate else reason, who.name)
    return _to("/organiser#teams")


@router.post("/organiser/publish")
def publish(challenge: ChallengeDep, who: OrganiserDep, early: Text = "") -> Response:
    organising.publish(challenge, who.name, bool(early))
    return _to("/")
