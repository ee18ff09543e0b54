import shutil

import pytest

from entrep import EntrepError, read_dataset
from entrep.data.dataset import frames_to_classify, image_gallery

NAMED = "10000001_240101080000000000_001_{}mage01.png"
CHALLENGE = {
    "train/imgs/a.png": None,
    "train/imgs/b.png": None,
    "train/imgs/c.png": None,
    "train/__MACOSX/._a.png": b"junk",
    "train/cls.json": {"a.png": "Nose Left", "b.png": "nose-left", "c.png": "VC-open"},
    "train/i2i.json": {"a.png": "b.png", "b.png": "a.png"},
    "train/t2i.json": {"polyp": "a.png", "swelling": "a.png", "septum": ["a.png", "b.png"]},
    "test/imgs/a.png": None,
    "test/imgs/y.png": None,
    "test/imgs/z.png": None,
    "test/cls.csv": "a.png\r\ny.png\r\n",
    "test/i2i.csv": "y.png\nz.png",
    "test/t2i.csv": 'red, swollen\n"pus, ""thick"""\n\n',
    f"public/images/{NAMED.format('I')}": None,
    "public/data.json": [
        {"Path": NAMED.format("i"), "Classification": "ear-left", "Type": "", "Description": "tai (T)"}
    ],
}


@pytest.fixture(params=["folder", "zip"])
def challenge(request, lay):
    root = lay(CHALLENGE)
    if request.param == "zip":
        root = shutil.make_archive(root.parent / "pack", "zip", root.parent, root.name)
    return read_dataset(root)


def test_the_training_layout_is_read(challenge):
    train = challenge.split("train")
    assert train.labels.name == "ent7"
    assert [(r.name, r.region) for r in train.records] == [
        ("a.png", "nose-left"),
        ("b.png", "nose-left"),
        ("c.png", "vc-open"),
    ]
    assert {q.name: [p.name for p in v] for q, v in train.image_pairs.items()} == {
        "a.png": ["b.png"],
        "b.png": ["a.png"],
    }
    assert {text: len(frames) for text, frames in train.text_pairs.items()} == {
        "polyp": 1,
        "swelling": 1,
        "septum": 2,
    }


def test_a_test_pack_lists_queries_without_answers(challenge):
    test = challenge.split("test")
    assert [(r.name, r.region) for r in frames_to_classify(test)] == [("a.png", None), ("y.png", None)]
    assert [r.name for r in image_gallery(test)] == ["y.png", "z.png"]
    assert test.text_pairs == {"red, swollen": (), 'pus, "thick"': ()}


def test_a_record_finds_its_file_in_another_case_and_its_patient_in_the_name(challenge):
    [record] = challenge.split("public").records
    assert (record.path.name, record.name) == (NAMED.format("I"), NAMED.format("I"))
    assert (record.group, record.type, record.descriptions) == ("10000001", None, ("tai (T)",))


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["oak/1.png", "elm/1.png"], [("elm", None, None), ("oak", None, None)]),
        (["set/train/oak/1.png", "set/test/elm/2.png"], [("elm", None, None), ("oak", None, None)]),
        (["oak/p1/1.png", "elm/abnormal/2.png"], [("elm", None, "abnormal"), ("oak", "p1", None)]),
        (["p1/Throat/1.png", "p2/Ear Left/2.png"], [("throat", "p1", None), ("ear-left", "p2", None)]),
        (["throat/1.png"], [("throat", None, None)]),
        (["imgs/1.png"], [(None, None, None)]),
    ],
)
def test_folders_give_classes(lay, paths, expected):
    records = read_dataset(lay(dict.fromkeys(paths))).records
    assert [(r.region, r.group, r.type) for r in records] == expected
    assert len({r.name for r in records}) == len(paths)


def test_a_misspelt_class_is_named_with_its_record(lay):
    rows = [{"Path": "a.png", "Classification": "throat"}, {"Path": "b.png", "Classification": "nose-lft"}]
    with pytest.raises(EntrepError) as caught:
        read_dataset(lay({"data.json": rows}))
    assert str(caught.value).endswith(
        'data.json, record 2: "nose-lft" is not a class of ent7. Did you mean "nose-left"?'
    )


def test_given_labels_fix_the_classes(lay):
    root = lay({"oak/1.png": None, "elm/2.png": None})
    assert read_dataset(root, labels="oak, ash, elm").labels.names == ("oak", "ash", "elm")
    with pytest.raises(EntrepError, match='"elm" is not a class of ent7'):
        read_dataset(root, labels="ent7")


@pytest.mark.parametrize("name", ["C:\\scans\\x\\A.PNG", "/home/me/x/a.png", "./x/a.png", "x/a"])
def test_a_path_from_another_machine_finds_its_frame(lay, name):
    root = lay({"x/a.png": None, "y/a.png": None, "t.json": [{"Path": name, "Class": "throat"}]})
    assert [r.path for r in read_dataset(root).records if r.region] == [root / "x/a.png"]


def test_a_table_cannot_reach_outside_the_dataset(lay):
    root = lay({"secret.png": None, "set/t.csv": "Path,Class\n../secret.png,throat"})
    assert [r.path for r in read_dataset(root / "set").records] == [root / "set/secret.png"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"x/a.png": None, "y/a.png": None, "cls.json": {"a.png": "throat"}}, "could be"),
        ({"cls.json": '{"a.png": "throat", "a.png": "vc-open"}'}, "Correct or remove one"),
        ({"a.png": None, "data.json": '[{"Path": "a.png",'}, r"data\.json, line 1: not valid JSON"),
        ({"a.png": None, "data.json": "[" * 100_000}, "nested too deeply"),
        ({"a.png": None, "t.csv": "a.png,throat"}, 'needs a heading "Path"'),
        ({"t.csv": "Path,Type\na.png,fine"}, 'line 2: the type "fine"'),
        ({"t.csv": "Path,Class\n,throat"}, "line 2: names no file"),
        ({"t.csv": "Path,Description\na.png,red, swollen"}, "line 2: has more cells"),
        ({"t.csv": 'Path,Description\na.png,"red\nb.png,pale'}, "line 2: not valid CSV"),
        ({"t.csv": "Path,Description\na.png,viêm".encode("cp1252")}, "line 2: not UTF-8"),
        ({"cls.json": {"a.png": "throat", "remarks": "checked"}}, "not a frame's file name"),
        ({"t.xlsx": b"not a workbook"}, "not a readable XLSX"),
        ({"README.txt": "nothing here"}, "holds no PNG"),
    ],
)
def test_what_cannot_be_understood_is_an_error(lay, files, message):
    with pytest.raises(EntrepError, match=message):
        read_dataset(lay(files))


def test_files_about_other_things_are_passed_over(lay):
    others = {
        "notes.txt": b"\xff\x00caf\xe9",
        "queries.tsv": "kind\tquery\nplain\twax",
        "config.json": {"a": 1},
    }
    assert len(read_dataset(lay({"throat/a.png": None} | others))) == 1
