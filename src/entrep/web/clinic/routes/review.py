"""Routes for review, corrections, marks and lessons."""

import threading
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from entrep.library.service import Change, DraftReading, Lesson, Prompt
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import EditorDep, LibraryDep

router = APIRouter(tags=["teaching"])
_learning = threading.Lock()
Count = Annotated[int, Query(ge=1, le=200)]


class Labels(Body):
    """A field that is left out stays as it is, and an empty one is taken away."""

    region: str | None = None
    type: str | None = None
    description: str | None = None
    description_en: str | None = None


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


@router.post("/frames/{frame}/labels", response_model=Change, status_code=201)
def correct(frame: int, body: Labels, library: LibraryDep, who: EditorDep) -> Response:
    return reply(library.correct(frame, **body.model_dump(), author=who.name), 201)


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
