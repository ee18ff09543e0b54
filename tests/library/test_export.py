"""An export identifies nobody."""

import csv
import errno
import io
import json
import os
import zipfile

import openpyxl
import pytest
from screens import screen, shows_name
from tiny_model import TINY_MODEL

import entrep

TABLE = """Path,Patient,DescriptionEN,Device
title-bar.png,BN0501,"grade 2/4, as bn 0502 on 31 Jan 2024",Scope of BN-0502
side-panel.png,BN0502,3 mm; see tran thi b,
tran-thi-b.png,BN0503,,
"""


@pytest.fixture
def archive(lay, tmp_path):
    root = lay({"t.csv": TABLE})
    for seed, (name, layout) in enumerate({"title-bar": 0, "side-panel": 0, "tran-thi-b": "full"}.items()):
        screen(layout or name, seed).save(root / f"{name}.png")
    with entrep.Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.add(root)
        yield library


def named_pictures(path):
    with zipfile.ZipFile(path) as packed:
        pictures = [name for name in packed.namelist() if name.startswith("imgs/")]
        return [name.removeprefix("imgs/") for name in pictures if shows_name(io.BytesIO(packed.read(name)))]


def rows_of(path):
    if path.suffix == ".csv":
        return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))
    if path.suffix == ".xlsx":
        headings, *rows = openpyxl.load_workbook(path).active.values
        return [dict(zip(headings, row, strict=True)) for row in rows]
    with zipfile.ZipFile(path) as packed:
        return json.loads(packed.read("data.json"))


@pytest.mark.parametrize("name", ["a.zip", "a.csv", "a.xlsx"])
def test_no_column_names_a_patient_who_is_not_even_exported(archive, tmp_path, name):
    archive.export(archive.frames(patient="BN0501"), tmp_path / name)
    [row] = rows_of(tmp_path / name)
    assert row["DescriptionEN"] == "grade 2/4, as [removed] on [removed]"
    assert row["Device"] == "Scope of [removed]"


def test_the_stem_of_another_file_is_removed(archive, tmp_path):
    archive.export(archive.frames(patient="BN0502"), tmp_path / "a.csv")
    assert rows_of(tmp_path / "a.csv")[0]["DescriptionEN"] == "3 mm; see [removed]"


def test_the_only_picture_that_keeps_its_text_is_named(archive, tmp_path):
    [uncropped] = archive.export(archive.frames(), tmp_path / "a.zip").may_hold_text
    assert [uncropped.frame] == archive.frames(patient="BN0503")
    assert named_pictures(tmp_path / "a.zip") == [uncropped.name]
    with zipfile.ZipFile(tmp_path / "a.zip") as packed:
        assert uncropped.name in packed.read("README.txt").decode()


def test_the_command_names_such_a_frame_or_leaves_it_out(archive, cli, tmp_path):
    [frame] = archive.frames(patient="BN0503")
    done = cli("library", "export", tmp_path / "library", "--out", tmp_path / "a.zip")
    assert f"Frame {frame} ({named_pictures(tmp_path / 'a.zip')[0]}) may hold text" in done.err
    done = cli("library", "export", tmp_path / "library", "--out", tmp_path / "b.zip", "--only-cropped")
    assert "tran-thi-b.png: shows no field of view" in done.err
    assert len(entrep.read_dataset(tmp_path / "b.zip")) == 2 and named_pictures(tmp_path / "b.zip") == []
    with pytest.raises(entrep.EntrepError, match="in any of these frames"):
        archive.export([frame], tmp_path / "c.zip", only_cropped=True)
    assert list(tmp_path.glob("*c.zip*")) == []


def test_unfinished_work_lies_in_the_library_alone(archive, tmp_path, monkeypatch):
    out, outgoing, seen = tmp_path / "out", tmp_path / "library/outgoing", []

    def look(_dataset):
        seen.append((list(out.iterdir()), len(list(outgoing.glob("*/export")))))
        return {}

    monkeypatch.setattr("entrep.library.maintenance.export.dataset_files", look)
    archive.export(archive.frames(), out / "a.zip")
    assert seen == [([], 1)]
    assert list(out.iterdir()) == [out / "a.zip"] and list(outgoing.glob("*/export")) == []


def test_an_export_reaches_another_drive(archive, tmp_path, monkeypatch):
    def across_drives(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    monkeypatch.setattr(os, "rename", across_drives)
    archive.export(archive.frames(), tmp_path / "out/a.csv")
    assert list((tmp_path / "out").iterdir()) == [tmp_path / "out/a.csv"]
    assert len(rows_of(tmp_path / "out/a.csv")) == 3


def test_a_table_says_where_each_class_came_from(lay, tmp_path):
    files = {f"throat/{name}.png": None for name in "abc"} | {"d.png": None}
    root = lay(files | {"t.csv": "Path,Class\nb.png,ear-left\nc.png,ear-left"})
    with entrep.Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.add(root)
        library.correct(library.frames()[-1], region="vc-open")
        rows = rows_of(library.export(library.frames(), tmp_path / "a.csv").path)
        with pytest.raises(entrep.EntrepError, match="has no frame 5"):
            library.export([1, 5], tmp_path / "b.csv")
    sources = {row["Classification"]: row["ClassificationSource"] for row in rows}
    assert sources == {"": "", "throat": "name", "ear-left": "table", "vc-open": "person"}
