"""A list of dicts or a DataFrame is read as the same table in a file is."""

import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep import EntrepError, read_dataset
from entrep.data.read import as_datasets

RECORDS = [
    {"Path": "A.png", "Classification": "Ear Left", "Patient": 7, "Mô tả": "tai trái"},
    {"Path": "test/b", "Classification": "throat", "Patient": None, "Mô tả": "N/A"},
]


@pytest.fixture
def root(lay):
    return lay({"train/imgs/a.png": None, "test/b.png": None, "unlisted.png": None, "t.json": RECORDS})


@pytest.mark.parametrize(
    "convert",
    [
        list,
        iter,
        pd.DataFrame,
        lambda rows: pd.DataFrame(rows).convert_dtypes(),
        lambda rows: pd.DataFrame(rows).set_index("Path"),
    ],
    ids=["list", "iterator", "NaN", "NA", "index"],
)
def test_records_give_what_their_table_does(root, convert, capsys):
    data = read_dataset(convert(RECORDS), root=root)
    assert [(r.name, r.region, r.group, r.description, r.split) for r in data.records] == [
        ("b.png", "throat", None, None, "test"),
        ("a.png", "ear-left", "7", "tai trái", "train"),
    ]
    assert data.records == read_dataset(root / "t.json").records
    assert capsys.readouterr().err == ""


def test_root_may_be_a_zip_and_may_hold_the_label_set(root, tmp_path):
    (root / "labels.toml").write_text('format = 1\n[[classes]]\nname = "z"\n[[classes]]\nname = "y"')
    archive = Path(shutil.make_archive(tmp_path / "data", "zip", root))
    data = read_dataset([{"Path": "a.png", "Label": "y"}], root=archive)
    assert (data.records[0].path, [*data.labels.names]) == (archive / "train/imgs/a.png", ["z", "y"])


def test_a_dataset_comes_back_from_its_dataframe(root, capsys, monkeypatch):
    monkeypatch.chdir(root.parent)
    for data in (read_dataset(root.name), read_dataset(root)):
        assert read_dataset(data.to_dataframe()).records == data.records
    assert capsys.readouterr().err == ""


def test_a_path_means_its_own_file_wherever_and_however_it_is_spelt(lay, monkeypatch):
    odd = unicodedata.normalize("NFD", "c/tai  trái.png")
    root = lay({"a/1.png": None, "b/1.png": None, odd: None})
    monkeypatch.chdir(root / "a")
    rows = [{"Path": "1.png"}, {"Path": root / "b/1.png"}, {"Path": root / odd}]
    for data in (read_dataset(rows), read_dataset(rows, root=root / "a")):
        assert [record.path for record in data.records] == [root / "a/1.png", root / "b/1.png", root / odd]
        assert [record.name for record in data.records[:2]] == ["a/1.png", "b/1.png"]


def test_missing_frames_and_unread_columns_are_named(root, capsys, monkeypatch):
    monkeypatch.chdir(root)
    rows = [{"scan": "a.png", "name": "Lan", "Vector": np.ones(3), "Age": np.int64(3), "Date": pd.NaT}]
    assert len(read_dataset(rows, columns={"scan": "Path"})) == 1
    notes = capsys.readouterr().err
    assert 'were not read: "name", "Vector", "Age"' in notes
    assert "1 of 1 frames are missing, such as a.png. Pass root=" in notes


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "holds no records"),
        (pd.DataFrame({"Path": [None]}), "holds no records"),
        ([{"scan": "a.png"}], 'need a heading "Path".*have "scan"'),
        (["a.png"], "record 1: expected a dict"),
        ({"Path": ["a.png"]}, "not dict"),
        (None, "not NoneType"),
        ([{"Path": "a.png"}, {"Path": None, "Label": "throat"}], "record 2: names no file"),
        ([{"Path": Image.new("L", (1, 1))}], "record 1: expected text"),
        ([{"Path": "a.png", "Label": ("throat", "ear")}], "record 1: expected text"),
        ([{"Path": "a.png", "Type": "odd"}], 'record 1: the type "odd"'),
        (pd.DataFrame([["a.png", "b.png"]], columns=["Path", "Path"]), "appears twice"),
    ],
    ids=range(11),
)
def test_bad_records_are_refused(records, message):
    with pytest.raises(EntrepError, match=message):
        read_dataset(records)


def test_a_wrong_root_is_refused(root):
    for given, folder, message in (
        (RECORDS, root / "gone", "no such file or folder"),
        (RECORDS, root / "t.json", "is a file"),
        (root, root, "`root` is for dicts"),
    ):
        with pytest.raises(EntrepError, match=message):
            read_dataset(given, root=folder)


def test_a_list_of_dicts_is_one_dataset_and_another_list_is_several(root):
    rows = [{"Path": root / "test/b.png"}, {"Path": root / "unlisted.png"}]
    table = pd.DataFrame(rows)
    for given, sizes in (
        (rows, [2]),
        (table, [2]),
        (root / "test", [1]),
        ([root / "test", rows, table], [1, 2, 2]),
    ):
        assert [*map(len, as_datasets(given))] == sizes


def test_calls_that_take_a_dataset_take_records():
    frames = sorted((TINY_MODEL.parent / "frames").iterdir())
    rows = [{"Path": path, "Classification": path.stem} for path in frames]
    assert entrep.score(rows, {"throat.png": "throat"}).classification.accuracy == pytest.approx(1 / 7)
    assert entrep.evaluate(TINY_MODEL, pd.DataFrame(rows)).classification.queries == 7
