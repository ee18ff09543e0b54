"""Routes for review, corrections, marks and lessons."""

import threading
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from entrep.library.service import Change, DraftReading, Lesson, Prompt
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import EditorDep, LibraryDep
from entrep.web.clinic.review_claims import ReviewBatch

router = APIRouter(tags=["teaching"])
_learning = threading.Lock()
Count = Annotated[int, Query(ge=1, le=200)]


class Labels(Body):
    """A field that is left out stays as it is, and an empty one is taken away."""

    region: str | None = None
    type: str | None = None
    description: str | None = None
    description_en: str | None = None
    revision: int | None = Field(None, description="The frame's, as it was shown. A later one gives 409")


class Claim(Body):
    reviewer: str = Field(max_length=100, description="Any text that is this reviewer's alone")
    count: int = Field(10, ge=0, le=200)
    skipped: tuple[int, ...] = ()


class Draft(Body):
    region: str | None = Field(None, description="The region that would be saved, if not the stored one")
    description: str = ""
    description_en: str = ""


class Mark(Body):
    subject: str = Field(min_length=1, max_length=5000, description="From the search's reply")
    relevant: bool | None


@router.get("/review", response_model=list[Prompt])
def prompts(library: LibraryDep, count: Count = 20) -> Response:
    """The frames that most need a person: doubted sides first, and then the least sure."""
    return reply(library.review(count))


@router.post("/review/claims", response_model=ReviewBatch)
def claim(body: Claim, request: Request, _: EditorDep) -> Response:
    """As `/review`, but no other reviewer gets these frames for ten minutes, or until the next claim."""
    return reply(request.app.state.claims.claim(body.reviewer, body.count, body.skipped))


@router.post("/frames/{frame}/labels", response_model=Change, status_code=201)
def correct(frame: int, body: Labels, library: LibraryDep, who: EditorDep) -> Response:
    values = body.model_dump(exclude={"revision"})
    return reply(library.correct_as_seen(frame, values, body.revision, who.name), 201)


@router.post("/frames/{frame}/reading", response_model=DraftReading)
def read_draft(frame: int, body: Draft, library: LibraryDep, _: EditorDep) -> Response:
    """Show how a description of this frame would be read. Nothing is stored."""
    return reply(library.read_draft(frame, body.region, body.model_dump(exclude={"region"})))


@router.post("/frames/{frame}/marks", response_model=Change, status_code=201)
def mark(frame: int, body: Mark, library: LibraryDep, who: EditorDep) -> Response:
    """Say whether a hit is relevant to its search."""
    return reply(library.mark(body.subject, frame, body.relevant, who.name), 201)


@router.get("/changes", response_model=list[Change])
def history(library: LibraryDep, count: Count = 50, before: int = 2**62) -> Response:
    return reply(library.changes(count, before))


@router.post("/changes/{change}/undo", response_model=Change)
def undo(change: int, library: LibraryDep, who: EditorDep) -> Response:
    return reply(library.undo(change, author=who.name))


@router.post("/lessons", response_model=Lesson, status_code=201)
def learn(library: LibraryDep, _: EditorDep) -> Response:
    """Refit the heads on the library's labels. Nothing changes until the lesson is accepted."""
    with _learning:
        return reply(library.learn(), 201)


@router.post("/lessons/{lesson}/accept", response_model=Change)
def accept(lesson: int, library: LibraryDep, who: EditorDep) -> Response:
    return reply(library.accept(lesson, author=who.name))
