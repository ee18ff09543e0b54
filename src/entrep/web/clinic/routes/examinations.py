"""Routes for examinations and their reports."""

from typing import Annotated, Literal
from urllib.parse import unquote

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from entrep.library.service import Change, Examination, ReportStatus, SignedReport
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import AdminDep, EditorDep, LibraryDep

router = APIRouter(tags=["patients and examinations"])
# A report holds its own style and pictures, runs no script, and is shown inside the app's page.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
Language = Literal["en", "vi"]
Previous = Annotated[bool | None, Query(description="With the last visit. Left out, as it was last signed")]


class ExaminationSearch(Body):
    patient: str
    date: str | None = Field(None, description="Left out, the latest. Empty, the undated frames")


class ChosenRegion(Body):
    region: str | None = Field(None, description="Left out, the frame's own")


class LineToSave(Body):
    frame: int = Field(description="The frame that its region shows")
    description_en: str = ""
    description: str = ""
    seen: dict[str, str] | None = Field(None, description="The stored line that was shown. Another gives 409")


class Conclusion(Body):
    text: str
    seen: str | None = Field(None, description="The conclusion that was shown. Another is not overwritten")


class Signing(Body):
    previous: bool | None = None
    digest: str | None = Field(None, description="From the report's status. Nothing else is then signed")


class ReportHeading(Body):
    text: str


def _page(html: str) -> Response:
    return HTMLResponse(html.encode(errors="replace"), headers={"Content-Security-Policy": _REPORT_POLICY})


@router.post("/examinations/search", response_model=Examination)
def find_examination(body: ExaminationSearch, library: LibraryDep) -> Response:
    return reply(library.visits.examination_of(body.patient, body.date))


@router.get("/examinations/{number}", response_model=Examination)
def examination(number: int, library: LibraryDep) -> Response:
    return reply(library.visits.examination(number))


@router.post("/frames/{frame}/choice", response_model=Change, status_code=201)
def choose(frame: int, body: ChosenRegion, library: LibraryDep, who: EditorDep) -> Response:
    """Make this the frame that its examination shows for a region."""
    return reply(library.choose(frame, region=body.region, author=who.name), 201)


@router.post("/examinations/{number}/lines", response_model=Change, status_code=201)
def save_line(number: int, body: LineToSave, library: LibraryDep, who: EditorDep) -> Response:
    """Accept or edit a line. That confirms the frame's region, so a line about another side is refused."""
    texts = body.model_dump(exclude={"frame", "seen"})
    return reply(library.visits.save_line(number, body.frame, texts, body.seen, who.name), 201)


@router.put("/examinations/{number}/conclusion", response_model=Change)
def conclude(number: int, body: Conclusion, library: LibraryDep, who: EditorDep) -> Response:
    return reply(library.visits.conclude(number, body.text, body.seen, who.name))


@router.get("/examinations/{number}/report", response_class=HTMLResponse)
def report(
    number: int, library: LibraryDep, language: Language = "en", previous: Previous = None
) -> Response:
    """One A4 page: the signed report if nothing has changed since, or else a draft, which names no author."""
    return _page(library.visits.report_page(number, language, previous))


@router.get("/examinations/{number}/report/status", response_model=ReportStatus)
def report_status(number: int, library: LibraryDep, previous: Previous = None) -> Response:
    return reply(library.visits.report_status(number, previous))


@router.post("/examinations/{number}/signatures", response_model=SignedReport, status_code=201)
def sign(number: int, body: Signing, request: Request, library: LibraryDep, who: EditorDep) -> Response:
    """Keep the report as a new version, in both languages. Without accounts, `X-Author` names its author."""
    author = who.name if who.id or unquote(request.headers.get("x-author", "")).strip() else ""
    return reply(library.visits.sign(number, body.previous, body.digest, author), 201)


@router.get("/reports/{number}", response_class=HTMLResponse)
def signed_report(number: int, library: LibraryDep, language: Language = "en") -> Response:
    """A signed report, as it was."""
    return _page(library.visits.signed_page(number, language))


@router.get("/heading", response_model=ReportHeading)
def heading(library: LibraryDep) -> Response:
    return reply({"text": library.heading})


@router.put("/heading", response_model=ReportHeading)
def set_heading(body: ReportHeading, library: LibraryDep, _: AdminDep) -> Response:
    """Set the lines at the top of each report."""
    library.heading = body.text
    return reply({"text": library.heading})
