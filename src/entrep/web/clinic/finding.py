"""Routes that find and show frames."""

import base64
import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse
from pydantic import Field

from entrep.core.errors import EntrepError
from entrep.language.parser import Term
from entrep.library import details, pictures, queries
from entrep.library.entries import Hit
from entrep.library.filters import matching
from entrep.library.shelf import Shelf
from entrep.runtime.wording import Description
from entrep.web.clinic.context import Filtered, Frames, Open
from entrep.web.furniture import Body, reply

MAX_HITS = 1000
router = APIRouter(tags=["finding"])
_explaining = threading.Lock()
_converting: dict[int, threading.Lock] = defaultdict(threading.Lock)


class Words(Filtered):
    words: str
    k: int = Field(10, ge=1, le=MAX_HITS)


class Shown(Body):
    frame: int | None = Field(None, description="A frame of the library")
    picture: str | None = Field(None, description="Or a picture's file, in Base64")
    k: int = Field(10, ge=1, le=MAX_HITS)

    def probe(self, shelf: Shelf) -> queries.Probe:
        if self.frame is not None and self.picture is None:
            return queries.stored_probe(shelf, self.frame)
        if self.frame is not None or self.picture is None:
            raise EntrepError('Give either "frame" or "picture".')
        try:
            content = base64.b64decode("".join(self.picture.split()), validate=True)
        except ValueError as error:
            raise EntrepError('"picture" is not Base64.') from error
        return queries.probe_of(shelf, content, "The picture")


class Like(Shown, Filtered):
    other_patients: bool = False


class Window(Filtered):
    start: int = Field(0, ge=0)
    count: int = Field(60, ge=0, le=MAX_HITS)


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    reading: list[Term]
    warnings: list[str]
    subject: str


def _jpeg(content: bytes) -> Response:
    return Response(content, media_type="image/jpeg")


@router.get("/library", response_model=details.Overview)
def overview(shelf: Frames) -> Response:
    return reply(details.overview(shelf))


@router.post("/search", response_model=Found)
def search(body: Words, shelf: Frames) -> Response:
    """Find frames from words, in English or Vietnamese."""
    return reply(queries.by_words(shelf, body.words, body.k, body.wanted).body())


@router.post("/similar", response_model=Found)
def similar(body: Like, shelf: Frames) -> Response:
    """Find other views of a frame's site, or like cases from other patients."""
    return reply(queries.by_frame(shelf, body.probe(shelf), body.k, body.other_patients, body.wanted).body())


@router.post("/describe", response_model=Description)
def describe(body: Shown, shelf: Frames) -> Response:
    """Rank descriptions and findings for a frame."""
    return reply(queries.describe(shelf, body.probe(shelf), body.k))


@router.post("/browse", response_model=queries.Page)
def browse(body: Window, shelf: Frames) -> Response:
    """List frames, the newest first."""
    return reply(queries.browse(shelf, body.wanted, body.start, body.count))


@router.post("/select", response_model=list[int])
def select(body: Filtered, shelf: Frames) -> Response:
    """Give the numbers of all the frames that pass the filters."""
    return reply(shelf.ids[matching(shelf, body.wanted)])


@router.get("/frames/{frame}", response_model=details.FrameDetails)
def frame_details(frame: int, shelf: Frames) -> Response:
    return reply(details.frame_details(shelf, frame))


@router.get("/frames/{frame}/thumbnail", response_class=Response)
def thumbnail(frame: int, state: Open) -> Response:
    return _jpeg(pictures.thumbnail(state.store, frame))


@router.get("/frames/{frame}/picture", response_class=Response)
def picture(frame: int, state: Open) -> Response:
    """The whole frame as a JPEG. Where its original is missing, only the thumbnail is left."""
    return _jpeg(pictures.picture(state.store, frame))


@router.get("/frames/{frame}/explanation", response_class=Response)
def explanation(frame: int, state: Open, head: Literal["region", "type"] = "region") -> Response:
    """Where the model looked. It takes a few seconds."""
    with _explaining:
        return _jpeg(pictures.where_it_looked(state.store, state.engine(), frame, head))


@router.get("/videos/{video}", response_model=details.VideoDetails)
def video_details(video: int, shelf: Frames) -> Response:
    return reply(details.video_details(shelf, video))


@router.get("/videos/{video}/stream", response_class=FileResponse)
def stream(video: int, state: Open) -> Response:
    """The video as an MP4 without sound. The first request waits while it is made."""
    pictures.video_of(state.store, video)
    with _converting[video]:
        return FileResponse(pictures.playable(state.store, video), media_type="video/mp4")
