"""Damaged indexes and databases, backups, absent originals, and a second computer."""

import os
import socket
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from library.traces import noise
from tiny_model import TINY_MODEL

from entrep import EntrepError, Library
from entrep.library.storage import index_files
from entrep.retrieval.ivf_index import IVFIndex
from entrep.web.accounts import Accounts


@pytest.fixture
def drive(lay):
    return lay({f"{seed}.png": noise(seed) for seed in range(4)})


@pytest.fixture
def folder(drive, tmp_path):
    with Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.add(drive)
    return tmp_path / "library"


def features(library):
    return library._session.store.rows("SELECT * FROM features ORDER BY frame")


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99, 1])
def test_a_flipped_bit_in_an_index_is_reported_and_no_search_fails(folder, drive, monkeypatch, share):
    monkeypatch.setattr(index_files, "EXACT_BELOW", 1)
    with Library.open(folder) as library:
        expected = library.similar(drive / "0.png")
    [path] = folder.glob("indexes/image-*")
    content = bytearray(path.read_bytes())
    content[int(share * (len(content) - 1))] ^= 64
    path.write_bytes(content)
    with Library.open(folder) as library:
        assert library.check().problems == ["Damaged index files: 1"]
        assert library.similar(drive / "0.png") == expected and library.check().problems == []


def test_no_centroid_is_one_frames_own_vector():
    sample = np.eye(16, dtype=np.float32)[:4]
    assert (IVFIndex.trained(sample, 4)._centroids @ sample.T).max() == pytest.approx(0.5)


def test_a_damaged_database_is_not_backed_up(folder, cli, tmp_path):
    with closing(sqlite3.connect(folder / "library.sqlite")) as db:
        [page] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'files_by_content'").fetchone()
        [size] = db.execute("PRAGMA page_size").fetchone()
    with (folder / "library.sqlite").open("rb+") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))
    done = cli("library", "backup", folder, tmp_path / "copy")
    assert done.status == 1 and "library.sqlite" in done.err and [*tmp_path.glob("*copy*")] == []


def test_a_backup_takes_a_quoted_path_and_is_as_private_as_the_library(folder, tmp_path):
    Accounts(folder, ["admin"]).close()
    folder.chmod(0o700)
    with Library.open(folder) as library:
        copy = library.backup(f'"{tmp_path / "my copy"}"')
    assert copy == tmp_path / "my copy"
    for name in ("", "accounts.sqlite"):
        assert (copy / name).stat().st_mode == (folder / name).stat().st_mode


def test_a_backup_to_a_drives_top_folder_says_where_it_is(folder, cli, tmp_path, monkeypatch):
    (tmp_path / "usb" / "lost+found").mkdir(parents=True)
    monkeypatch.setattr(os.path, "ismount", lambda path: path == tmp_path / "usb")
    done = cli("library", "backup", folder, tmp_path / "usb")
    [copy] = (tmp_path / "usb").glob("entrep-backup-*")
    with Library.open(copy) as library:
        assert str(copy) in done.out and len(library) == 4


def test_a_rebuild_keeps_the_features_of_absent_originals(folder, drive):
    with Library.open(folder) as library:
        before = features(library)
        drive.rename(drive.with_name("away"))
        assert library.rebuild().from_thumbnails == 0 and features(library) == before


@pytest.mark.parametrize("notice", [lambda library, _: library.check(), Library.add])
def test_frames_from_thumbnails_are_repaired_when_the_originals_return(folder, drive, notice):
    with Library.open(folder) as library:
        before, away = features(library), drive.rename(drive.with_name("away"))
        library._session.store.run("UPDATE features SET features = x'00' WHERE frame = 1")
        assert library.rebuild().from_thumbnails == 1 and features(library) != before
        assert "from their thumbnails" in library.check().notes[0]
        away.rename(drive)
        notice(library, drive)
        assert features(library) == before
        assert (checked := library.check()).problems == checked.notes == []


def test_a_second_computer_is_refused_only_while_the_first_has_the_library_open(folder, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "reception")
    with Library.open(folder):
        Library.open(folder).close()
        monkeypatch.setattr(socket, "gethostname", lambda: "theatre")
        with pytest.raises(EntrepError, match='in use on the computer "reception"'):
            Library.open(folder)
    # What a crash leaves is the same: the file, without its lock.
    assert (folder / "locks" / "reception.computer").exists()
    Library.open(folder).close()


def test_a_database_that_cannot_be_opened_for_damage_points_to_a_backup(folder):
    content = bytearray((path := folder / "library.sqlite").read_bytes())
    content[100] ^= 64  # The type of the first page.
    path.write_bytes(content)
    with pytest.raises(EntrepError, match="go on from a backup"):
        Library.open(folder)
