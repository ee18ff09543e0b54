"""Every file of an import is accounted for, and nobody is filed as somebody else."""

import io
import json
import struct
import zipfile
import zlib

import numpy as np
import pydicom
import pytest
from media import PATIENT_ID, write_dicom
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep import EntrepError, Library
from entrep.core.errors import UnreadableFile
from entrep.data.summary import summarise
from entrep.library.ingest import importer
from entrep.library.ingest.jobs import Jobs, Order
from entrep.library.ingest.watch import Watch
from entrep.library.storage.imports import forget_patients, live_upload_folders


@pytest.fixture
def small(tmp_path):
    with Library.open(tmp_path / "small", model=TINY_MODEL) as library:
        yield library


@pytest.fixture
def servers(small):
    """Make the import queues of several servers on one library."""
    made = []
    yield lambda: made.append(Jobs(small._session)) or made[-1]
    for jobs in made:
        jobs.stop()


def noise(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 255, (24, 32, 3), np.uint8))


def png(seed):
    noise(seed).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def counts(report):
    assert report.named == len(report.unread) and all(file.cause for file in report.unread)
    assert report.files == report.read + report.known + report.removed + report.clutter + report.named
    return report.read, report.known, report.clutter, report.named


def patients(library):
    store = library._session.store
    return sorted(store.frame(frame).record.get("group", "") for frame in library.frames())


def finish(jobs, key):
    jobs.start(key)
    jobs._worker.submit(int).result()
    return jobs.get(key)


@pytest.mark.parametrize("seed", range(6))
def test_every_report_adds_up_to_the_files_there(small, servers, lay, seed):
    rng = np.random.default_rng(seed)
    # A name, its content, and how many of its files are clutter, and named by a library.
    kinds = [
        ("{}.png", png, 0, 0),
        ("copy{}.PNG", lambda _: png(999), 0, 0),
        ("{}.jpg", lambda _: b"<html>", 0, 1),
        ("{}.mp4", lambda _: b"", 0, 1),
        ("{}.pdf", lambda _: b"%PDF", 0, 1),
        ("{}.xls", lambda _: b"old", 0, 1),
        ("readme{}.txt", lambda _: b"hello", 0, 1),
        ("IM{}", lambda _: b"text", 0, 1),
        ("._{}.png", png, 1, 0),
        ("#Recycle/{}/a.png", png, 1, 0),
        ("{}/Thumbs.db", lambda _: b"x", 1, 0),
        ("cut{}.zip", lambda _: b"PK", 0, 1),
        ("pack{}.zip", lambda n: zipped({"a.png": png(n), "b.doc": b"x", "__MACOSX/._a.png": b""}), 1, 1),
    ]
    files, clutter, named = {"first.png": png(999), "t.csv": b"Path,Type\nfirst.png,normal"}, 0, 0
    for number in range(rng.integers(5, 25)):
        name, content, its_clutter, its_named = kinds[rng.integers(len(kinds))]
        files[rng.choice(["", "ear/", "2024/ear/"]) + name.format(number)] = content(number)
        clutter, named = clutter + its_clutter, named + its_named
    total = len(files) + 2 * sum("pack" in name for name in files)
    copies = sum("copy" in name for name in files)
    root = lay(files)

    first = small.add(root).report
    assert counts(first) == (total - copies - clutter - named, copies, clutter, named)
    jobs = servers()
    key = jobs.open(Order()).id
    for name, content in files.items():
        (place := jobs.place_for(key, name)).parent.mkdir(parents=True, exist_ok=True)
        place.write_bytes(content)
    uploaded = finish(jobs, key).result.report
    assert (
        counts(uploaded) == counts(small.add(root).report) == (1, total - 1 - clutter - named, clutter, named)
    )
    assert {root / file.path for file in uploaded.unread} == {file.path for file in first.unread}
    for report in (
        entrep.Model.load(TINY_MODEL).classify(root).report,
        summarise(entrep.read_dataset(root)).report,
    ):
        assert (report.files, counts(report)[2]) == (total, clutter)
        assert {file.path for file in first.unread} <= {file.path for file in report.unread}
    assert servers().all()[-1].result.report == first


def test_the_commands_print_one_report(lay, cli, tmp_path):
    root = lay(
        {"ear/a.png": None, "#SNAPSHOT/2024.01.30/ear/a.png": None, "#recycle/b.png": None, "x.pdf": b"x"}
    )
    index = "index", root, "--library", tmp_path / "new", "--model", TINY_MODEL
    for command in (("inspect", root), ("classify", TINY_MODEL, root), index):
        done = cli(*command)
        assert done.status == 0 and f"not read {root / 'x.pdf'}: not a frame" in done.err
        assert "Files: 4 = 1 read + 2 clutter + 1 named with a cause." in done.err
        assert json.loads(cli(*command, "--json").out)["report"]["files"] == 4


def legacy_zip(path, stored, stated=None):
    """Write a name as bare bytes in a code page, as Windows does."""
    info = zipfile.ZipInfo(placeholder := "x" * len(stored))
    if stated:
        body = struct.pack("<BI", 1, zlib.crc32(stored)) + stated.encode()
        info.extra = struct.pack("<HH", 0x7075, len(body)) + body
    path.write_bytes(zipped({info: png(1), "plain/2.png": png(2)}).replace(placeholder.encode(), stored))
    return path


def test_a_zips_legacy_name_is_read_from_its_unicode_field_or_not_at_all(small, tmp_path):
    stored = "tai trái/1.png".encode("cp1258")
    stated = entrep.read_dataset(legacy_zip(tmp_path / "a.zip", stored, "tai trái/1.png"))
    assert "tai trái" in [record.path.parent.name for record in stated.records]
    added = small.add(legacy_zip(tmp_path / "b.zip", stored), patient_level=1)
    assert counts(added.report) == (1, 0, 0, 1) and "zip the folder again" in added.skipped[0].cause
    assert patients(small) == ["plain"]


def test_a_column_is_named_until_it_is_mapped(small, lay, cli):
    root = lay({"a.png": None, "t.csv": "Path,Bed\na.png,B7"})
    assert "Bed" in small.add(root).report.notes[0].cause
    index = "index", root, "--library", small._session.store.folder, "--column"
    assert "is not a field" in cli(*index, "Bed=nothing").err and "HEADING=FIELD" in cli(*index, "Bed").err
    assert "Bed" not in cli(*index, "Bed=Patient").err and patients(small) == ["B7"]
    assert "Groups: 1 (0 frames" in cli("inspect", root, "--column", "Bed=Patient").out


def test_folders_of_visits_are_not_patients(small, lay, cli, tmp_path):
    root = lay(
        {f"{who}/{when} surgery/a.png": None for who in ("BN0501", "BN0502") for when in ("before", "after")}
    )
    folders = sorted(root.iterdir())
    shown = cli(
        "index",
        *folders,
        "--patient-folders",
        "--preview",
        "--json",
        "--library",
        tmp_path / "new",
        "--model",
        TINY_MODEL,
    )
    found = [(own["patient"], own["files"], own["new"]) for own in json.loads(shown.out)["patients"]]
    assert found == [("BN0501", 2, True), ("BN0502", 2, True)] and not (tmp_path / "new").exists()
    small.add(folders, patient_folders=True)
    assert patients(small) == ["BN0501", "BN0501", "BN0502", "BN0502"]
    assert (
        "New patients: 0"
        in cli("index", root, "--patient-level", 1, "--preview", "--library", small._session.store.folder).out
    )


def test_the_default_id_is_only_for_files_that_name_none(small, lay):
    root = lay({"plain.png": None, "77_240301080000_1_image01.png": None, "ear-left/p9/x.png": None})
    write_dicom(root / "named.dcm", [noise(1)])
    nameless = pydicom.dcmread(write_dicom(root / "nameless.dcm", [noise(2)]))
    nameless.PatientID, nameless.StudyInstanceUID = "", "1.2.3"
    nameless.save_as(root / "nameless.dcm")
    small.add(root / "nameless.dcm")
    assert patients(small)[0].startswith("study-")
    small.add(root, patient="D1")
    assert patients(small) == ["77", "D1", "D1", PATIENT_ID, "p9"]


def test_the_same_bytes_under_two_patients_are_a_conflict_until_one_is_removed(small, lay):
    root = lay({"A1/x.png": png(1), "B2/x.png": png(1)})
    for _ in range(2):
        added = small.add(root, patient_folders=True)
        [conflict] = added.skipped
        assert conflict.path == root / "B2/x.png" and '"A1", so it was not filed under "B2"' in conflict.cause
        assert counts(added.report)[3] == 1 and patients(small) == ["A1"]
    small.remove(small.frames())
    small.add(root / "B2", patient_level=0, restore=True)
    assert patients(small) == ["B2"]


def test_a_corrected_id_moves_a_file_with_a_note(small, lay):
    small.add(root := lay({"x.png": None}), patient="A1")
    [moved] = small.add(root, patient="B2").report.notes
    assert moved.cause == 'was moved from patient "A1" to patient "B2"' and patients(small) == ["B2"]


def test_a_watch_tries_a_locked_file_again_less_and_less_often(small, lay, monkeypatch):
    watch, tries = Watch(small._session, [lay({"a.png": None, "b.png": None})]), []

    def locked(path, digest=importer.content_digest):
        if path.name == "b.png":
            tries.append(watch._polls)
            raise UnreadableFile(path, "permission denied")
        return digest(path)

    with monkeypatch.context() as patch:
        patch.setattr(importer, "content_digest", locked)
        assert [bool(watch.poll()) for _ in range(8)] == [False, True, *[False] * 6]
    assert tries == [2, 3, 5] and counts(watch.poll().report) == (1, 1, 0, 0) and watch.poll() is None


def test_a_watch_takes_the_rest_when_a_drive_returns(small, lay, monkeypatch):
    root = lay({f"{number}.png": None for number in range(6)})
    watch, run = Watch(small._session, [root]), importer.Importer.run
    watch.poll()
    with monkeypatch.context() as patch:
        patch.setattr(importer.Importer, "run", lambda *given: root.rename(f"{root}-away") and run(*given))
        assert counts(watch.poll().report) == (0, 0, 0, 6)
    root.with_name(f"{root.name}-away").rename(root)
    assert watch.poll().added == 6


def test_an_upload_survives_a_second_server_and_then_its_own(small, servers):
    first, names = servers(), ["a.png", "b.png"]
    key, dropped = (first.open(Order(files=2)).id for _ in range(2))
    first.place_for(key, "a.png").write_bytes(png(1))
    (second := servers()).resume()
    assert (second.get(key).state, second.get(key).done) == ("receiving", 1)
    with pytest.raises(EntrepError, match="Another entrep server"):
        second.cancel(key)
    first.stop()
    assert (second.get(key).state, second.missing(key, names)) == ("interrupted", ["b.png"])
    with pytest.raises(EntrepError, match="not the files of that upload"):
        second.missing(key, ["b.png", "c.png"])
    with pytest.raises(EntrepError, match="Only 1 of 2 files"):
        second.start(key)
    second.place_for(key, "b.png").write_bytes(png(2))
    assert finish(second, key).result.added == 2
    assert [folder.name for folder in live_upload_folders(small._session.store)] == [dropped]
    second.cancel(dropped)
    assert [*small._session.store.folder.glob("incoming/*")] == []


def test_an_import_that_the_first_release_left_goes_on(small, servers):
    (folder := small._session.store.folder / "incoming/ab/files").mkdir(parents=True)
    (folder / "a.png").write_bytes(png(1))
    folder.with_name("order.json").write_text('{"folder": null, "patient": "P1", "patient_folders": false}')
    (jobs := servers()).resume()
    jobs._worker.submit(int).result()
    assert jobs.get("ab").state == "done" and patients(small) == ["P1"]


def test_a_forgotten_patients_lines_are_blanked_and_still_counted(small, servers, lay):
    table = "Path,Patient\nAn/a.png,BN1\nBinh/b.png,BN10"
    files = {"An/a.png": None, "An/letters/x.pdf": b"x", "Binh/b.png": None, "Binh/y.pdf": b"x"}
    small.add(lay(files | {"t.csv": table, "other/BN1 scan.pdf": b"x", "other/BN10.pdf": b"x"}))
    forget_patients(small._session.store, ["bn1"], ["a.png"])
    report = servers().all()[0].result.report
    assert counts(report) == (3, 0, 0, 4)
    assert sorted(file.path.name for file in report.unread) == ["BN10.pdf", "[removed]", "[removed]", "y.pdf"]
