"""Routes for teaching by groups of like frames."""

from dataclasses import dataclass

from fastapi import APIRouter, Response
from pydantic import Field

from entrep.library.service import Change, FrameGroup, HousekeepingStatus, Question, TeachingProgress
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import BackgroundDep, EditorDep, LibraryDep

router = APIRouter(tags=["teaching"])


class GroupRequest(Body):
    question: Question = "region"
    count: int = Field(3, ge=1, le=20)
    skipped: tuple[int, ...] = Field((), description="Frames to leave out")


class GroupAnswer(Body):
    frames: list[int] = Field(max_length=1000, description="The group, without its exceptions")
    region: str | None = None
    type: str | None = None


@dataclass(frozen=True)
class Activity:
    """`files_left` counts those that imports and the capture folder have still to read."""

    files_left: int
    learns_by_itself: bool
    housekeeping: HousekeepingStatus


@router.get("/teaching", response_model=TeachingProgress)
def progress(library: LibraryDep) -> Response:
    return reply(library.teaching_progress())


@router.post("/teaching/groups", response_model=list[FrameGroup])
def groups(body: GroupRequest, library: LibraryDep, _: EditorDep) -> Response:
    """Groups of like frames that have no answer yet, those that would teach the most first."""
    return reply(library.like_groups(body.question, body.count, body.skipped))


@router.post("/teaching/answers", response_model=Change, status_code=201)
def answer(body: GroupAnswer, library: LibraryDep, who: EditorDep) -> Response:
    """Give frames one label, as one change."""
    return reply(library.label_group(body.frames, body.model_dump(exclude={"frames"}), who.name), 201)


@router.get("/activity", response_model=Activity)
def activity(background: BackgroundDep, _: EditorDep) -> Response:
    """What the server is doing by itself."""
    learns = background.preferences().learns_by_itself
    return reply(Activity(background.jobs.files_left(), learns, background.housekeeper.status()))
