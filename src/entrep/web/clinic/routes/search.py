"""Routes that find and show frames."""

import base64
import threading
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import Field

from entrep.core.errors import EntrepError
from entrep.language.statements import Term
from entrep.library.service import Hit, NamedStatement, details
from entrep.library.service import search as queries
from entrep.retrieval.text_pipeline import Description
from entrep.web.app_factory import Body, reply
from entrep.web.clinic.dependencies import DroppedDep, FilterFields, LibraryDep
from entrep.web.clinic.dropped_frames import DroppedFrames
from entrep.web.clinic.video_response import VideoResponse

MAX_HITS = 1000
router = APIRouter(tags=["finding"])
_explaining = threading.Lock()


class TextSearch(FilterFields):
    words: str
    k: int = Field(10, ge=1, le=MAX_HITS)


class FrameChoice(Body):
    frame: int | None = Field(None, description="A frame of the library")
    picture: str | None = Field(None, description="Or a picture's file, in Base64")
    dropped: str | None = Field(None, description="Or the key of a dropped picture")
    k: int = Field(10, ge=1, le=MAX_HITS)

    def chosen(self, held: DroppedFrames) -> int | bytes:
        if [self.frame, self.picture, self.dropped].count(None) != 2:
            raise EntrepError('Give either "frame" or "picture", or else "dropped".')
        if self.picture is None:
            return held.get(self.dropped or "").content if self.frame is None else self.frame
        try:
            return base64.b64decode("".join(self.picture.split()), validate=True)
        except ValueError as error:
            raise EntrepError('"picture" is not Base64.') from error


class ImageSearch(FrameChoice, FilterFields):
    other_patients: bool = False
    whose: str | None = Field(None, description="The picture's patient, who is then not among the others")


class FitRequest(FilterFields):
    words: str
    count_only: bool = False


@dataclass(frozen=True)
class FittingFrames:
    count: int
    frames: list[int]


class PageRequest(FilterFields):
    start: int = Field(0, ge=0)
    count: int = Field(60, ge=0, le=MAX_HITS)


@dataclass(frozen=True)
class SearchReply:
    hits: list[Hit]
    reading: list[Term]
    warnings: list[str]
    subject: str
    clauses: list[list[NamedStatement]]


def _jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")


@router.get("/library", response_model=details.Overview)
def overview(library: LibraryDep) -> Response:
    return reply(library.overview())


@router.post("/search", response_model=SearchReply)
def search(body: TextSearch, library: LibraryDep) -> Response:
    """Find frames from words, in English or Vietnamese."""
    return reply(library.search(body.words, body.k, **body.filters).body())


@router.post("/search/fitting", response_model=FittingFrames)
def fitting(body: FitRequest, library: LibraryDep) -> Response:
    """Give every frame that fits the words, however far down the hits it would come."""
    frames = library.frames_that_fit(body.words, **body.filters)
    return reply(FittingFrames(len(frames), [] if body.count_only else frames))


@router.post("/similar", response_model=SearchReply)
def similar(body: ImageSearch, library: LibraryDep, dropped: DroppedDep) -> Response:
    """Find other views of a frame's site, or like cases from other patients."""
    hits = library.similar_to(body.chosen(dropped), body.k, body.other_patients, body.whose, **body.filters)
    return reply(hits.body())


@router.post("/describe", response_model=Description)
def describe(body: FrameChoice, library: LibraryDep, dropped: DroppedDep) -> Response:
    """Rank descriptions and findings for a frame."""
    return reply(library.describe_frame(body.chosen(dropped), body.k))


@router.post("/browse", response_model=queries.Page)
def browse(body: PageRequest, library: LibraryDep) -> Response:
    """List frames, the newest first."""
    return reply(library.browse(body.start, body.count, **body.filters))


@router.post("/select", response_model=list[int])
def select(body: FilterFields, library: LibraryDep) -> Response:
    """Give the numbers of all the frames that pass the filters."""
    return reply(library.frames(**body.filters))


@router.get("/frames/{frame}", response_model=details.FrameDetails)
def frame_details(frame: int, library: LibraryDep) -> Response:
    return reply(library.frame_details(frame))


@router.get("/frames/{frame}/thumbnail", response_class=Response)
def thumbnail(frame: int, library: LibraryDep) -> Response:
    return _jpeg(library.thumbnail(frame))


@router.get("/frames/{frame}/picture", response_class=Response)
def picture(frame: int, library: LibraryDep) -> Response:
    """The whole frame as a JPEG. Where its original is missing, only the thumbnail is left."""
    return _jpeg(library.picture(frame))


@router.get("/frames/{frame}/explanation", response_class=Response)
def explanation(frame: int, library: LibraryDep, head: Literal["region", "type"] = "region") -> Response:
    """Where the model looked. It takes a few seconds."""
    with _explaining:
        return _jpeg(library.explanation(frame, head))


@router.get("/videos/{video}", response_model=details.VideoDetails)
def video_details(video: int, library: LibraryDep) -> Response:
    return reply(library.video_details(video))


@router.get("/videos/{video}/stream", response_class=FileResponse)
def stream(video: int, library: LibraryDep) -> Response:
    """The video as an MP4 without sound. The first request waits while it is made."""
    return VideoResponse(library.playable(video), media_type="video/mp4")
