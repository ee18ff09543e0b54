import json
import shutil
import subprocess
import sys
import time
import zipfile

import openpyxl
import pytest
from media import PATIENT_ID, exam, write_dicom, write_video
from PIL import Image
from tiny_model import TINY_MODEL

from entrep import EntrepError, Library
from entrep.inference import engine_of
from entrep.library.ingest import workers
from entrep.library.ingest.watch import Watch
from entrep.library.query.details import video_details
from entrep.library.query.filters import Filter
from entrep.library.query.search import browse


def entries(library):
    return {entry.path.name: entry for entry in browse(library._session.snapshot(), Filter(), 0, 999).frames}


def test_nested_folders_zips_and_tables_come_in_together(library, frames, lay):
    a, b, c, d = (frame.read_bytes() for frame in frames[:4])
    root = lay(
        {
            "2024-01-31/image01.png": a,
            "2024-01-31/notes.csv": "File;Bệnh nhân;Mô tả;Bên\n"
            "image01.png;BN 7;ráy tai;trái\nimage02.png;BN 7",
            "2024-02-05/image02.png": b,
            "ear-left/p9/x.png": c,
        }
    )
    with zipfile.ZipFile(root / "old.zip", "w") as archive:
        archive.writestr("imgs/77_240301080000000000_001_image01.png", d)
    added = library.add(root)
    assert added.added == 4
    assert [(file.path.name, file.cause) for file in added.skipped] == [
        ("notes.csv", 'line 3: there is no file "image02.png"')
    ]
    assert {
        name: (e.patient, e.date, e.side, e.label, e.description) for name, e in entries(library).items()
    } == {
        "image01.png": ("BN 7", "2024-01-31", "left", None, "ráy tai"),
        "image02.png": (None, "2024-02-05", None, None, None),
        "x.png": ("p9", None, None, "ear-left", None),
        "77_240301080000000000_001_image01.png": ("77", "2024-03-01", None, None, None),
    }
    assert len(library.frames(since="2024-02-05", until="1/3/2024")) == 2
    assert len(library.frames(patient="bn 7")) == 1


def test_a_bad_cell_is_reported_and_costs_nothing_else(library, frames, lay):
    table = "Path,Class,Type,Date\na.png,nose-lft,normal,yesterday"
    [fault] = library.add(lay({"a.png": frames[0].read_bytes(), "t.csv": table})).skipped
    assert fault.cause.startswith('line 2: "yesterday" is not a date') and fault.cause.endswith(
        "(and 1 more)"
    )
    assert entries(library)["a.png"].type == "normal"


@pytest.mark.parametrize("prefix", ["", "archive/"])
def test_folders_are_patients_only_when_asked(library, frames, lay, prefix):
    root = lay({f"{prefix}{name}/visit 1/{name}.png": frames[n].read_bytes() for n, name in enumerate("AB")})
    library.add(root)
    assert [entry.patient for entry in entries(library).values()] == [None, None]
    library.add(root, patient_folders=True)
    assert {name: entry.patient for name, entry in entries(library).items()} == {"A.png": "A", "B.png": "B"}


def test_a_table_that_comes_later_describes_what_the_library_holds(library, frames, tmp_path):
    library.add(frames[0])
    book = openpyxl.Workbook()
    for row in (["Clinic"], ["File", "Description"], [frames[0].name, "polyp"], ["gone.png", "x"]):
        book.active.append(row)
    (tmp_path / "elsewhere").mkdir()
    book.save(tmp_path / "elsewhere/later.xlsx")
    added = library.add(tmp_path / "elsewhere/later.xlsx")
    assert added.described == 1 and 'has no files called "gone.png"' in added.skipped[0].cause
    assert entries(library)[frames[0].name].description == "polyp"


def test_a_video_gives_hits_at_their_moments_and_a_timeline(library, examples, lay, tmp_path):
    root = lay({"t.csv": "Path,Patient\nexam.mp4,P1"})
    write_video(root / "exam.mp4", exam(Image.open(examples["ear-left"]), Image.open(examples["throat"])))
    shutil.make_archive(tmp_path / "packed", "zip", root)
    assert library.add(tmp_path / "packed.zip").added == 2
    [hit] = library.search("throat", k=1)
    assert (hit.path.name, hit.patient) == ("exam.mp4", "P1") and 3 <= hit.time < 5
    timeline = video_details(library._session.snapshot(), hit.video).timeline
    assert [(round(span.start), round(span.end), span.region.split("-")[0]) for span in timeline] == [
        (0, 2, "ear"),
        (3, 5, "throat"),
    ]


def test_dicom_files_are_one_patient_whose_name_is_not_stored(library, examples, tmp_path):
    for number, region in enumerate(("ear-left", "throat")):
        write_dicom(tmp_path / f"dicom/IM00000{number}", [Image.open(examples[region])])
    (tmp_path / "dicom/README").write_text("not DICOM")
    added = library.add(tmp_path / "dicom")
    assert (added.added, added.skipped, len(library.frames(patient=PATIENT_ID, device="test scope"))) == (
        2,
        [],
        2,
    )
    assert not any(b"Placeholder" in path.read_bytes() for path in (tmp_path / "library").glob("library.sq*"))


def test_the_same_content_is_stored_once_and_followed_when_it_moves(library, frames, lay):
    root = lay({"a.png": frames[0].read_bytes(), "b.png": frames[0].read_bytes(), "c.png": b"text"})
    first = library.add(root)
    assert (first.added, first.known, len(first.skipped), len(library)) == (1, 1, 1, 1)
    library.correct(library.frames()[0], region="throat")
    moved = root.rename(root.with_name("moved"))
    assert [hit.missing for hit in library.similar(frames[1])] == [True]
    assert library.add(moved).added == 0
    assert [(h.path, h.missing, h.label) for h in library.similar(frames[1])] == [
        (moved / "a.png", False, "throat")
    ]


def test_an_overwritten_or_deleted_file_is_marked_and_not_dropped(library, frames, lay):
    for frame in (frames[0], frames[5]):
        library.add(root := lay({"latest.png": frame.read_bytes(), "other.png": frames[9].read_bytes()}))
    (root / "other.png").unlink()
    assert sorted((h.path.name, h.missing) for h in library.similar(frames[1])) == [
        ("latest.png", False),
        ("latest.png", True),
        ("other.png", True),
    ]
    checked = library.check()
    assert (checked.frames, checked.missing, checked.problems) == (3, 2, [])


def test_a_folder_with_nothing_to_add_is_an_error(library, lay):
    with pytest.raises(EntrepError, match="holds no frames, videos or DICOM files"):
        library.add(lay({"report.pdf": b"%PDF"}))


def test_a_watched_file_is_taken_once_it_stops_growing(library, frames, lay, capsys):
    content = frames[0].read_bytes()
    watch = Watch(library._session, [root := lay({"a.png": content[:100]})])
    assert watch.poll() is None
    lay({"a.png": content})
    assert (watch.poll(), watch.poll().added, watch.poll()) == (None, 1, None)
    root.rename(away := root.with_name("away"))
    watch.poll()
    away.rename(root)
    lay({"b.png": frames[1].read_bytes()})
    assert (watch.poll(), watch.poll().added) == (None, 1)
    assert "skipped" not in capsys.readouterr().err


def start(*arguments, **options):
    command = [sys.executable, "-m", "entrep", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def test_the_watch_command_reports_each_new_file_and_stops_cleanly(library, frames, lay, tmp_path):
    root = lay({"notes.pdf": b"%PDF"})
    with start("index", root, "--library", tmp_path / "library", "--watch", "--json") as process:
        try:
            assert json.loads(process.stdout.readline())["frames"] == 0
            shutil.copy(frames[0], root)
            assert json.loads(process.stdout.readline())["added"] == 1
        finally:
            process.terminate()
    assert process.returncode == 0 or sys.platform == "win32"  # There, terminating is killing.


def contents(library):
    query = """SELECT digest, time, record, features, image, text, evidence, flag, jpeg FROM frames
        JOIN contents ON contents.id = content JOIN features ON features.frame = frames.id
        JOIN vectors USING (frame) JOIN thumbnails USING (frame) ORDER BY frames.id"""
    return library._session.store.rows(query)


def test_after_a_kill_the_next_run_ends_as_an_unbroken_one(library, library_folder, phantoms, tmp_path):
    # A commit for each file gives the kill many moments to fall on.
    script = "import entrep.library.ingest.importer as i, entrep.cli.main as m\n"
    script += "i._FILES_PER_TRANSACTION = 1; m.main()"
    command = [sys.executable, "-c", script, "index", phantoms / "test", "--library", tmp_path / "library"]
    with subprocess.Popen(command) as process:
        while len(library) < 5 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    before = len(library)
    assert library.check().problems == [] and 5 <= before < 28
    assert library.add(phantoms / "test").known == before
    with Library.open(library_folder) as unbroken:
        assert contents(library) == contents(unbroken)


def test_worker_processes_give_the_same_library_also_if_one_dies(
    library, library_folder, phantoms, lay, monkeypatch, capsys
):
    start, encode_file, started, calls = workers.WorkerPool._start, workers.encode_file, [], []

    def start_and_wait(self):
        started.append(start(self))
        started[-1][1].join()
        return started[-1]

    monkeypatch.setattr(workers, "_worker_count", lambda *_: 1)
    monkeypatch.setattr(workers.WorkerPool, "_start", start_and_wait)
    monkeypatch.setattr(workers, "encode_file", lambda *given: calls.append(given) or encode_file(*given))
    library.add(phantoms / "test")
    assert len(calls) < len(library) and started[0][0].poll() is not None
    with Library.open(library_folder) as alone:
        assert contents(library) == contents(alone)
    before, in_worker, used = contents(library), workers.WorkerPool.encode_in_worker, []
    monkeypatch.setattr(
        workers.WorkerPool,
        "encode_in_worker",
        lambda *given: (used.append(frames := in_worker(*given)), frames)[1],
    )
    library.rebuild()
    assert any(used) and contents(library) == before
    monkeypatch.setattr(workers.WorkerPool, "encode_in_worker", in_worker)
    [skipped] = library.add(lay({"empty.png": b"", "good.png": None})).skipped
    assert (skipped.path.name, skipped.cause) == ("empty.png", "the file is empty")

    def start_and_kill(self):
        process, _ = pair = start_and_wait(self)
        process.kill()
        return pair

    monkeypatch.setattr(workers.WorkerPool, "_start", start_and_kill)
    assert library.add(lay({"later.png": None}) / "later.png").added == 1
    assert "A worker process has ended" in capsys.readouterr().err


def test_a_full_disk_is_a_clear_error_and_loses_nothing(library, frames, tmp_path):
    resource = pytest.importorskip("resource", reason="Windows cannot limit the size of files.")
    library.add(frames[:2])
    library.close()

    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = start("index", *frames[:9], "--library", tmp_path / "library", preexec_fn=little_room)
    out, err = process.communicate()
    assert (process.returncode, out, err.count("\n")) == (1, "", 1) and "library.sqlite: disk" in err
    assert library.check().problems == [] and len(library) >= 2
    library.add(frames[:9])
    assert len(library) == 9


def test_an_unchanged_folder_is_not_read_again_but_a_changed_table_counts(library, frames, lay, monkeypatch):
    root = lay(
        {f"v{n % 2}/{n}.png": frames[n].read_bytes() for n in range(3)} | {"t.csv": "Path,Patient\n1.png,A"}
    )
    assert library.add([root, root / "v0", root / "v1/1.png"]).added == 3
    library.add(root)
    monkeypatch.setattr("entrep.library.ingest.importer.content_digest", None)
    lay({"t.csv": "Path,Patient\n1.png,B"})
    assert (library.add(root).known, len(library.frames(patient="B"))) == (3, 1)
    (root / "v0/0.png").unlink()
    library.add(root / "v1")
    missing = "SELECT name FROM files WHERE missing"
    assert library._session.store.rows(missing) == []
    library.add(root)
    assert library._session.store.rows(missing) == [("0.png",)]


def test_a_worker_process_does_not_start_on_a_folder_that_holds_another_model(model, tmp_path):
    pool = workers.WorkerPool(engine_of(model).with_folder(TINY_MODEL))
    process, greeting = pool._start()
    with process:
        greeting.join()
        assert not pool._idle


def test_an_import_says_when_most_frames_are_unlike_the_training_frames(library, phantoms, lay, cli):
    assert not library.add(phantoms / "test").unlike_training
    noise = lay({f"{number}.png": None for number in range(20)})
    assert (
        "unlike those that the model knows"
        in cli("index", noise, "--library", library._session.store.folder).out
    )
