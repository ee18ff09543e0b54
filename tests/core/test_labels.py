import pytest

from entrep import EntrepError, LabelSet


def test_ent7_has_the_challenges_ids_and_mirrors():
    labels = LabelSet.load("ent7")
    assert labels.names == (
        "nose-right",
        "nose-left",
        "ear-right",
        "ear-left",
        "vc-open",
        "vc-closed",
        "throat",
    )
    assert [labels.id_of(labels.mirror_of(name)) for name in labels.names] == [1, 0, 3, 2, 4, 5, 6]


@pytest.mark.parametrize(
    "spelling", ["Nose Left", "NOSE_LEFT", " nose-left\u00a0", "nose–left", "mũi trái", 1, "1"]
)
def test_a_class_is_found_however_it_is_written(spelling):
    assert LabelSet.load("ent7").resolve(spelling, "here") == "nose-left"


def test_where_an_id_is_another_class_name_only_names_are_read():
    grades = LabelSet.load("1,2,3")
    assert [grades.resolve(name, "here") for name in "123"] == ["1", "2", "3"]
    for number in (0, "0", 1):
        with pytest.raises(EntrepError, match=r"here: . may be a class id.*in quotes"):
            grades.resolve(number, "here")
    assert [LabelSet.load(names).resolve(1, "here") for names in ("0,1,2", "10,20")] == ["1", "20"]
    assert LabelSet.load("10,20").resolve(10, "here") == "10"


def test_classes_that_fit_ent7_keep_its_ids():
    assert LabelSet.infer(["Throat", "VC-open"]) == LabelSet.load("ent7")


def test_other_classes_make_their_own_set():
    assert LabelSet.infer(["VC-open", "EAR", "ear.", "ｅａｒ", "vc-closed"]).names == (
        "ear",
        "vc-closed",
        "vc-open",
    )


def test_a_sided_class_brings_its_partner():
    assert LabelSet.infer(["ear-left", "tongue"]).names == ("ear-left", "ear-right", "tongue")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[classes]]\nname = "a"\nmirror = "b"', "does not mirror back"),
        ('[[classes]]\nname = "a"\n[[classes]]\nname = "a"', "listed twice"),
        ('[[classes]]\nname = "a"\n[[classes]]\nname = "b"\naliases = ["A"]', "names both"),
        ('[[classes]]\nname = "a"\ncolour = "red"', "colour: unknown setting"),
        ("format = 2\nclasses = []", "newer"),
        ('classes = [{name = "a", parent = "eye"}, {name = "b", parent = "Eye"}]', "spelt in two ways"),
        ("[[classes", "not valid TOML"),
    ],
)
def test_a_bad_label_file_is_refused(lay, text, message):
    with pytest.raises(EntrepError, match=f"labels.toml.*{message}"):
        LabelSet.load(lay({"labels.toml": text}) / "labels.toml")
