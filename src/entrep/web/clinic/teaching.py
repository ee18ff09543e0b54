"""Routes for review, corrections, marks and lessons."""

import threading
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import Field

from entrep.library import changes, lessons, review
from entrep.library.changes import Change
from entrep.web.clinic.context import Editor, Frames, Open
from entrep.web.furniture import Body, reply

router = APIRouter(tags=["teaching"])
_learning = threading.Lock()
Count = Annotated[int, Query(ge=1, le=200)]


class Labels(Body):
    """A field that is left out stays as it is, and an empty one is taken away."""

    region: str | None = None
    type: str | None = None
    description: str | None = None
    description_en: str | None = None


class Mark(Body):
    subject: str = Field(min_length=1, max_length=5000, description="From the search's reply")
    relevant: bool | None


@router.get("/review", response_model=list[review.Prompt])
def prompts(shelf: Frames, count: Count = 20) -> Response:
    """The frames that most need a person: doubted sides first, and then the least sure."""
    return reply(review.queue(shelf, count))


@router.post("/frames/{frame}/labels", response_model=Change, status_code=201)
def correct(frame: int, body: Labels, state: Open, who: Editor) -> Response:
    return reply(changes.correct(state, frame, body.model_dump(), who.name), 201)


@router.post("/frames/{frame}/marks", response_model=Change, status_code=201)
def mark(frame: int, body: Mark, state: Open, who: Editor) -> Response:
    """Say whether a hit is relevant to its search."""
    return reply(changes.mark(state.store, body.subject, frame, body.relevant, who.name), 201)


@router.get("/changes", response_model=list[Change])
def history(state: Open, count: Count = 50, before: int = 2**62) -> Response:
    return reply(changes.changes(state.store, "id < ?", before, limit=count))


@router.post("/changes/{change}/undo", response_model=Change)
def undo(change: int, state: Open, who: Editor) -> Response:
    return reply(changes.undo(state, change, who.name))


@router.post("/lessons", response_model=lessons.Lesson, status_code=201)
def learn(state: Open, _: Editor) -> Response:
    """Refit the heads on the library's labels. Nothing changes until the lesson is accepted."""
    with _learning:
        return reply(lessons.learn(state), 201)


@router.post("/lessons/{lesson}/accept", response_model=Change)
def accept(lesson: int, state: Open, who: Editor) -> Response:
    return reply(lessons.accept(state, lesson, who.name))
