"""What Windows and macOS need, checked on any system."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from contextlib import closing, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from library.traces import noise, upload
from media import write_dicom
from open_files import delete_unless_open
from packaging.requirements import Requirement
from PIL import Image
from pydicom import uid
from pydicom.pixels import get_decoder
from tiny_model import TINY_MODEL

from entrep import EntrepError, Library
from entrep.core import atomic, file_in_use, openmp
from entrep.core.database import Database
from entrep.imaging.formats import read_picture
from entrep.library.ingest.watch import Watch
from entrep.library.service import LibraryService
from entrep.library.storage import paths
from entrep.training import zero_shot
from entrep.training.pretrained import check_training_is_possible


def stored_paths(library):
    return [path for (path,) in library._session.store.rows("SELECT path FROM files")]


def test_uploads_that_windows_stored_with_backslashes_are_found_anywhere(small, tmp_path):
    upload(LibraryService.of(small), {"a.png": noise(0)})
    [portable], store = stored_paths(small), small._session.store
    assert portable.startswith(b"uploads/") and b"\\" not in portable
    store.run("UPDATE files SET path = ?", portable.replace(b"/", b"\\"))
    store.run("DELETE FROM migrations WHERE name = '0004-portable-paths'")
    small.close()
    with Library.open(shutil.copytree(store.folder, tmp_path / "moved")) as moved:
        assert stored_paths(moved) == [portable] and moved.check().missing == 0


@pytest.mark.parametrize(
    "foreign",
    [rb"Q:\BN-1\a.png", rb"\\?\Q:\BN-1\a.png", b"/no-such-drive/BN-1/a.png", b"/no-such-drive/\xff/a.png"],
)
def test_another_systems_originals_are_missing_and_keep_their_names(small, lay, foreign):
    small.add(lay({"a.png": None}))
    small._session.store.run("UPDATE files SET path = ?", foreign)
    [entry], checked = LibraryService.of(small).browse(0, 9).frames, small.check()
    assert (entry.name, entry.missing, checked.missing, checked.problems) == ("a.png", True, 1, [])
    assert not entry.path.is_relative_to(small._session.store.folder)


def test_windows_reads_a_stored_name_that_is_not_unicode(monkeypatch):
    monkeypatch.setattr(paths, "fsdecode", lambda stored: stored.decode("utf-8", "surrogatepass"))
    assert paths.stored_text(b"caf\xe9.png") == "caf\ufffd.png"


def test_a_watched_zip_is_closed_between_polls(small, tmp_path):
    (folder := tmp_path / "captures").mkdir()
    with zipfile.ZipFile(path := folder / "day.zip", "w") as archive:
        for seed in range(3):
            archive.writestr(f"{seed}.png", noise(seed))
    watch = Watch(small._session, [path])
    assert watch.poll() is None and watch.poll().added == 3
    delete_unless_open(path)


@pytest.mark.parametrize(
    ("winerror", "refusals", "outcome"), [(32, 2, "new"), (5, 99, "old"), (19, 1, "old")]
)
def test_a_write_outlasts_only_a_brief_reader(tmp_path, monkeypatch, winerror, refusals, outcome):
    (target := tmp_path / "a").write_text("old")
    errors = [PermissionError(13, "In use") for _ in range(refusals)]

    def replace(source, target):
        if errors:
            errors[-1].winerror = winerror
            raise errors.pop()
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(file_in_use, "_PAUSES", (0, 0, 0))
    monkeypatch.setattr(Path, "replace", replace)
    with pytest.raises(EntrepError, match="in use") if outcome == "old" else nullcontext():
        atomic.write_atomically(target, b"new")
    assert [file.read_text() for file in tmp_path.iterdir()] == [outcome]


def test_a_challenges_folder_is_private_from_its_making(lay, tmp_path, monkeypatch, cli):
    modes, mkdir = {}, Path.mkdir

    def recording(path, mode=0o777, *arguments, **options):
        modes.setdefault(path, mode)
        mkdir(path, mode, *arguments, **options)

    data = lay({f"{region}/{n}.png": None for region in ("throat", "vc-open") for n in range(8)})
    monkeypatch.setattr(Path, "mkdir", recording)
    assert cli("challenge", "create", data, "--out", tmp_path / "cup").status == 0
    assert [mode for path, mode in modes.items() if path.match(".cup.*.partial")] == [0o700]


@pytest.mark.parametrize("version", [(3, 11, 9), (3, 12, 3)])
def test_a_python_that_cannot_make_a_private_folder_on_windows_is_refused(monkeypatch, version):
    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="win32", version_info=version))
    with pytest.raises(EntrepError, match="private folder"):
        atomic.private_mode()


def test_requirements_admit_python_3_14_and_no_starlette_without_ranges():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    required = {each.name: each for each in map(Requirement, project["dependencies"])}
    marker = required["pyjpegls"].marker
    assert [marker.evaluate({"python_version": version}) for version in ("3.13", "3.14")] == [True, False]
    assert "0.38.6" not in required["starlette"].specifier


def test_jpeg_ls_without_its_decoder_says_what_to_do(tmp_path, monkeypatch):
    path = write_dicom(tmp_path / "a.dcm", [Image.new("RGB", (32, 32))], "jpeg")
    path.write_bytes(path.read_bytes().replace(uid.JPEGBaseline8Bit.encode(), uid.JPEGLSLossless.encode()))
    monkeypatch.setattr(type(get_decoder(uid.JPEGLSLossless)), "is_available", False)
    with pytest.raises(EntrepError, match=r"JPEG-LS needs pyjpegls.*Python 3\.13"):
        read_picture(path, None)


def test_a_commit_empties_the_drives_cache_on_macos(tmp_path):
    with closing(Database(tmp_path / "a.sqlite", {})) as database:
        assert database.value("PRAGMA fullfsync") == 1


@pytest.fixture
def macos(monkeypatch):
    loaded = {}
    monkeypatch.setattr(openmp, "sys", SimpleNamespace(platform="darwin", modules=loaded))
    return loaded


def test_on_macos_faiss_is_not_loaded_beside_torch(macos, monkeypatch):
    macos["torch"] = None
    monkeypatch.delitem(sys.modules, "entrep.retrieval.ivf_index", raising=False)
    with pytest.raises(EntrepError, match=r"has loaded torch.*new process"):
        import entrep.retrieval.ivf_index  # noqa: F401


def test_on_macos_training_does_not_start_beside_faiss(macos):
    macos["faiss"] = None
    with pytest.raises(EntrepError, match=r"has loaded faiss.*new process"):
        check_training_is_possible(0)


def test_on_macos_index_builds_its_zero_shot_model_in_another_process(macos, monkeypatch, cli, lay, tmp_path):
    commands = []

    def build(command, **_):
        commands.append(command[2:-1])
        shutil.copytree(TINY_MODEL, command[-1])
        return subprocess.CompletedProcess(command, 0)

    monkeypatch.setenv("ENTREP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(zero_shot, "subprocess", SimpleNamespace(run=build, DEVNULL=None))
    assert "Added 1" in cli("index", lay({"a.png": None}), "--library", tmp_path / "library").out
    assert commands == [["-m", "entrep", "zero-shot", "--out"]]
