"""A removal finishes, or says that it has not."""

import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient
from library.traces import noise, traces_left, traces_of, upload
from media import exam, write_video
from PIL import Image
from tiny_model import TINY_MODEL

from entrep import EntrepError, Library
from entrep.core.errors import StorageError
from entrep.library.maintenance import check, remove
from entrep.library.query import search
from entrep.library.service import LibraryService, Order
from entrep.library.storage.work import working
from entrep.web.clinic.app import clinic_app
from entrep.web.guards import AllowedHosts

A, B = "BN050100", "BN050200"


@pytest.fixture
def clinic(tmp_path, monkeypatch):
    """Frames 1 and 2 are patient A's uploads, and 3 and 4 are B's."""
    for module in (remove, check):
        monkeypatch.setattr(module, "PATIENCE", 0)
    with LibraryService.open(tmp_path / "library", model=TINY_MODEL) as library:
        upload(library, {"1.png": noise(1), "2.png": noise(2)}, patient=A)
        upload(library, {"3.png": noise(3), "4.png": noise(4)}, patient=B)
        yield library


@pytest.fixture
def traces(clinic):
    return traces_of(clinic, A, [noise(1), noise(2)])


@pytest.fixture
def long_reader(clinic):
    with closing(sqlite3.connect(clinic.folder / "library.sqlite", isolation_level=None)) as db:
        db.execute("BEGIN")
        db.execute("SELECT * FROM frames").fetchall()
        yield db


@pytest.fixture
def video(clinic, tmp_path):
    def picture(seed):
        pixels = np.random.default_rng(seed).integers(0, 256, (12, 16, 3), np.uint8) // (1, seed, seed)
        return Image.fromarray(pixels.astype(np.uint8)).resize((128, 96), Image.Resampling.NEAREST)

    path = write_video(tmp_path / "exam.mp4", exam(picture(1), picture(3)))
    upload(clinic, {"exam.mp4": path.read_bytes()}, patient="BN050300")
    frames = clinic.frames(patient="BN050300")
    assert len(frames) > 1
    return clinic.frame_details(frames[0]).entry.video, frames


def test_a_long_reader_holds_up_the_removal_but_no_writer(clinic, traces, long_reader):
    with pytest.raises(EntrepError, match=r"not finished.*its log") as caught:
        clinic.remove([1, 2])
    assert caught.value.removed == 2 and clinic.frames() == [3, 4]
    clinic.correct(3, description="seen")
    assert "not finished" in clinic.check().problems[0]
    long_reader.close()
    Library.open(clinic.folder).close()
    assert traces_left(clinic.folder, traces) == [] and clinic.check().problems == []


def test_the_command_and_the_api_say_that_a_removal_is_not_finished(clinic, long_reader, cli):
    done = cli("library", "remove", clinic.folder, "--frame", "1", "--json")
    assert done.status == 1 and json.loads(done.out)["unfinished"] and "not finished" in done.err
    with TestClient(clinic_app(clinic, AllowedHosts()), "http://localhost") as client:
        answer = client.post("/api/v1/library/remove", json={"frames": [2]})
    assert answer.status_code == 202 and answer.json()["removed"] == 1 and answer.json()["unfinished"]


def test_a_preview_that_cannot_be_deleted_spares_nothing_else(clinic, video, monkeypatch):
    preview, unlink = clinic.playable(video[0]), os.unlink

    def refuse(path, **options):
        if Path(path) == preview:
            raise PermissionError(13, "In use")
        unlink(path, **options)

    traces = traces_of(clinic, A, [noise(1), noise(2)])[1:]
    with monkeypatch.context() as patch:
        patch.setattr(os, "unlink", refuse)
        with pytest.raises(EntrepError, match="cannot be deleted: in use"):
            clinic.remove([1, 2, *video[1]])
    assert [*clinic.folder.rglob("*.mp4")] == [preview] and traces_left(clinic.folder, traces) == []
    assert clinic.check().problems == [] and not preview.exists()


def test_a_removal_that_meets_a_full_disk_is_finished_at_the_next_open(clinic, traces, monkeypatch):
    def full():
        raise StorageError("library.sqlite: database or disk is full")

    monkeypatch.setattr(clinic._session.store, "vacuum", full)
    with pytest.raises(EntrepError, match="disk is full"):
        clinic.remove([1, 2])
    assert len([*clinic.folder.glob("uploads/*/*")]) == 2
    Library.open(clinic.folder).close()
    assert traces_left(clinic.folder, traces) == []


def test_a_video_that_keeps_a_removed_moment_is_spoken_of(clinic, video):
    first, *rest = video[1]
    assert "still plays" in clinic.remove([first]).notes[0]
    assert clinic.remove(rest).notes == [] and [*clinic.folder.rglob("*.mp4")] == []


def test_work_in_progress_keeps_its_files_and_holds_up_the_removal(clinic):
    (arriving := clinic.folder / "uploads" / f"{'0' * 64}.png").write_bytes(noise(9))
    with working(clinic._session.store):
        with pytest.raises(EntrepError, match="is running"):
            clinic.remove([1])
        assert clinic.check(clean=True).leftovers == 0 and arriving.exists()
    assert clinic.check().problems == [] and not arriving.exists()


@pytest.mark.parametrize(
    ("files", "kept"),
    [
        ({"copy.png": noise(1), f"{A}/new.png": noise(7), "other.png": noise(8)}, ["other.png"]),
        ({"t.csv": f"Path,Patient\nnew.png,{A}".encode(), "new.png": noise(7)}, []),
        ({"t.csv": f"Path,Patient\nother.png,{B}".encode(), "other.png": noise(8)}, ["other.png", "t.csv"]),
    ],
)
def test_an_abandoned_upload_loses_only_what_may_be_the_patients(clinic, traces, files, kept):
    jobs = clinic.background_work().jobs
    key = jobs.open(Order()).id
    for name, content in files.items():
        jobs.place_for(key, name).parent.mkdir(exist_ok=True)
        jobs.place_for(key, name).write_bytes(content)
    jobs.stop()
    clinic.remove([1, 2])
    assert sorted(path.name for path in clinic.folder.glob("incoming/*/files/*")) == kept
    assert traces_left(clinic.folder, traces) == []


@pytest.mark.parametrize(
    "name",
    [
        "incoming/a/files/x.png",
        "outgoing/a/x.zip",
        "uploads/ab/ab.png",
        "previews/ab.mp4",
        ".x.0123abcd.partial/x",
    ],
)
def test_check_reports_what_no_row_names_and_cleaning_deletes_it(clinic, cli, name):
    (leftover := clinic.folder / name).parent.mkdir(parents=True, exist_ok=True)
    for path in (leftover, notes := clinic.folder / "notes.txt"):
        path.write_bytes(b"x")
    done = cli("library", "check", clinic.folder)
    assert done.status == 1 and "Leftovers" in done.out and "notes.txt" in done.out and leftover.exists()
    assert cli("library", "check", clinic.folder, "--clean").status == 0
    assert not leftover.exists() and notes.exists() and clinic.check().missing == 0


@pytest.mark.parametrize("exact_below", [1, 1000])
def test_a_search_that_overlaps_a_removal_is_answered(clinic, monkeypatch, exact_below):
    clinic._session._indexes.exact_below, scope_of = exact_below, search.scope_of
    with Library.open(clinic.folder) as other:

        def remove_meanwhile(*arguments):
            with pytest.raises(EntrepError, match="not finished"):
                other.remove([1, 2])
            return scope_of(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(search, "scope_of", remove_meanwhile)
            assert {hit.frame for hit in clinic.similar_to(3, 10, False)} == {1, 2, 4}
    assert [hit.frame for hit in clinic.similar_to(3, 10, False)] == [4] and clinic.check().problems == []
