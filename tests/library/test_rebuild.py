import os

import pytest
from media import exam, write_video
from tiny_model import TINY_MODEL

import entrep
from entrep.data.phantoms.frames import Case, draw
from entrep.imaging.video import Video
from entrep.library.storage import originals

EAR, CORDS = (draw(Case(region, 1), size=(160, 120)) for region in ("ear-left", "vc-open"))


@pytest.fixture
def video(tmp_path):
    return write_video(tmp_path / "a.mp4", exam(EAR, CORDS), b_frames=3)


@pytest.fixture
def library(video, tmp_path):
    with entrep.Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        assert library.add(video).added == 2
        yield library


def calls_of(monkeypatch, owner, name):
    calls, function = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(given) or function(*given))
    return calls


def test_a_rebuild_opens_a_video_once_and_gives_the_imported_features(library, monkeypatch):
    store, query = library._session.store, "SELECT features, jpeg FROM features JOIN thumbnails USING (frame)"
    imported, opened = store.rows(query), calls_of(monkeypatch, Video, "__init__")
    store.run("UPDATE features SET features = zeroblob(4)")
    assert library.rebuild().from_thumbnails == 0
    assert store.rows(query) == imported and len(opened) == 1


def test_a_touched_video_is_hashed_once_and_a_shortened_one_never(library, video, monkeypatch):
    hashed, store = calls_of(monkeypatch, originals, "file_digest"), library._session.store

    def is_missing():
        originals._digest.cache_clear()  # As in a new process.
        with store.reading():
            return originals.locate(store, 1)[1]

    os.utime(video, (1, 1))
    with store.writing():  # A busy database holds nothing up.
        assert not is_missing()
    hashed.clear()
    assert (is_missing(), is_missing(), len(hashed)) == (False, False, 1)
    video.write_bytes(video.read_bytes()[:-1])
    assert (is_missing(), len(hashed)) == (True, 1)
