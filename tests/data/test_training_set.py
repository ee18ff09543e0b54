import io

import numpy as np
import pytest
from PIL import Image

from entrep import EntrepError, LabelSet, read_dataset
from entrep.data.training_set import training_set
from entrep.evaluation.truth import held_out_part

PATIENT = "1001_240101080000000000_001_Image01.png"


def picture(seed, form="PNG", nudge=0):
    pixels = np.random.default_rng(seed).integers(0, 250, (24, 32, 3), np.uint8)
    pixels[0, 0, 0] += nudge
    Image.fromarray(pixels).save(buffer := io.BytesIO(), form)
    return buffer.getvalue()


def row(name, region="ear-left", text="left ear wax", **more):
    return {"Path": name, "Classification": region, "Type": "abnormal", "DescriptionEN": text} | more


def gathered(*folders, splits=()):
    return training_set([read_dataset(folder) for folder in folders], splits).data


def labels_of(data):
    return {r.path.name: (r.region, r.type, r.description_en) for r in data.records}


@pytest.fixture
def challenge(lay):
    """Two training frames and a test pack, with whatever else is given."""
    train = {"train/imgs/a.png": picture(0), "train/imgs/b.png": picture(1)}
    train["train/cls.json"] = {"a.png": "ear-left", "b.png": "throat"}
    return lambda more: lay(train | {"test/imgs/t.png": picture(9), "test/t2i.csv": "wax, left"} | more)


@pytest.mark.parametrize("form", ["PNG", "BMP", "TIFF"])
def test_a_renamed_copy_in_public_gives_its_labels(challenge, capsys, form):
    root = challenge(
        {f"public/images/{PATIENT}": picture(0, form), "public/data.json": [row(PATIENT.lower())]}
    )
    data = gathered(root)
    assert labels_of(data) == {
        "a.png": ("ear-left", "abnormal", "left ear wax"),
        "b.png": ("throat", None, None),
    }
    assert [r.group for r in data.records] == ["1001", None] and not data.text_pairs
    told = capsys.readouterr().err
    assert "Joined from copies: the type of 1 frame, the English description of 1 frame, the group" in told
    assert 'Left out of training: 1 frame in the "test" split' in told
    pack = held_out_part(root, None)
    assert [r.name for r in pack.records] == ["t.png"] and [*pack.text_pairs] == ["wax, left"]


def test_a_frame_that_differs_in_one_pixel_is_no_copy(challenge):
    root = challenge({"public/c.png": picture(0, nudge=1), "public/data.json": [row("c.png")]})
    assert labels_of(gathered(root))["a.png"] == ("ear-left", None, None)


def test_nothing_of_a_public_test_split_leaks_in(challenge):
    root = challenge({})
    alone = gathered(root)
    public = {"public/c.png": picture(0), "public/d.png": picture(2), "public/e.png": picture(3)}
    public["public/data.json"] = [row(name, Group="7") for name in ("c.png", "d.png", "e.png")]
    challenge(public | {"public/t2i.json": {"left ear wax": "c.png"}, "public/i2i.json": {"d.png": "e.png"}})
    assert gathered(root) == alone


@pytest.mark.parametrize("pairs", [{"t2i": {"left ear wax": "c.png"}}, {"i2i": {"c.png": "e.png"}}])
def test_a_picture_that_public_asks_for_gives_nothing_under_another_name(challenge, pairs):
    public = {"public/c.png": picture(0), "public/d.png": picture(0, "BMP"), "public/e.png": picture(3)}
    public |= {f"public/{track}.json": answers for track, answers in pairs.items()}
    root = challenge(public | {"public/data.json": [row("d.png")]})
    assert labels_of(gathered(root))["a.png"] == ("ear-left", None, None)


@pytest.mark.parametrize("split", ["validation", "test", "private"])
def test_a_held_out_split_gives_no_label_even_for_a_copy(challenge, split):
    root = challenge({f"{split}/c.png": picture(0), f"{split}/data.json": [row("c.png")]})
    assert labels_of(gathered(root))["a.png"] == ("ear-left", None, None)


def test_a_copy_of_another_class_is_named_and_gives_nothing(challenge, capsys):
    root = challenge(
        {"public/c.png": picture(0), "public/data.json": [row("c.png", "ear-right", "right ear")]}
    )
    assert labels_of(gathered(root))["a.png"] == ("ear-left", None, None)
    named = f'class: "ear-left" for {root / "train/imgs/a.png"} and "ear-right" for {root / "public/c.png"}'
    assert named in capsys.readouterr().err


def test_copies_with_different_descriptions_still_give_their_type(challenge, capsys):
    rows = [row("c.png"), row("d.png", text="perforation")]
    root = challenge({"public/c.png": picture(0), "public/d.png": picture(0), "public/data.json": rows})
    assert labels_of(gathered(root))["a.png"] == ("ear-left", "abnormal", None)
    assert "disagree about the English description" in capsys.readouterr().err


def test_an_unreadable_frame_outside_training_is_named_and_is_not_a_skipped_one(challenge, capsys):
    root = challenge({"public/c.png": b"broken", "public/data.json": [row("c.png"), row("gone.png")]})
    assert training_set([read_dataset(root)]).skipped == []
    assert capsys.readouterr().err.count("was not compared with the training frames") == 2


def test_several_splits_use_each_picture_once_and_keep_their_pairs(challenge):
    public = {"public/c.png": picture(0), "public/d.png": picture(2), "public/data.json": [row("c.png")]}
    pairs = {"public/t2i.json": {"earwax": "c.png"}, "public/i2i.json": {"d.png": "c.png"}}
    root = challenge(public | pairs | {"train/i2i.json": {"a.png": "b.png"}})
    data = gathered(root, splits=["train", "public"])
    b, c, d = root / "train/imgs/b.png", root / "public/c.png", root / "public/d.png"
    assert [r.path for r in data.records] == [c, d, b]
    assert (data.text_pairs, data.image_pairs) == ({"earwax": (c,)}, {d: (c,), c: (b,)})


def test_several_datasets_unite_their_classes_and_ent7_keeps_its_ids(lay):
    first = {"one/eye/a.png": picture(0), "one/ear/b.png": picture(1)}
    root = lay(
        first | {"two/ear-left/b.png": picture(1), "two/throat/c.png": picture(2), "three/d.png": None}
    )
    data = gathered(root / "one", root / "two", root / "three")
    assert data.labels.names == (*LabelSet.load("ent7").names, "ear", "eye")
    assert [r.region for r in data.records] == ["ear-left", "eye", "throat", None]


def test_a_dataset_given_twice_counts_once(challenge):
    root = challenge({})
    assert gathered(root, root / "train").records == gathered(root).records


def test_a_dataset_without_splits_is_taken_whole_beside_a_named_split(challenge, tmp_path):
    (tmp_path / "more").mkdir()
    (tmp_path / "more/m.png").write_bytes(picture(5))
    assert [*labels_of(gathered(challenge({}), tmp_path / "more", splits=["test"]))] == ["t.png", "m.png"]


def test_a_mistyped_split_and_a_dataset_with_no_readable_frame_are_refused(challenge):
    root = challenge({"broken/x.png": b"broken"})
    with pytest.raises(EntrepError, match=r'has no split "trian".*train'):
        gathered(root, splits=["train", "trian"])
    with pytest.raises(EntrepError, match="broken: none of its frames can be read"):
        gathered(root / "train", root / "broken")
    with pytest.raises(EntrepError, match="at least one dataset"):
        gathered()
