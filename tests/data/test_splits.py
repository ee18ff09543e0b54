import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from entrep import EntrepError, read_dataset
from entrep.data.phantoms.frames import Case, draw
from entrep.data.splits import stratified_group_split
from entrep.data.summary import summarise
from entrep.data.write import dataset_files, write_splits


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1), st.integers(0, 9))
def test_no_group_is_divided_and_no_part_is_empty(frames, seed):
    strata, groups = np.array(frames).T
    parts = stratified_group_split(strata.tolist(), groups, [2, 1, 1], seed)
    assert all(len(set(parts[groups == group])) == 1 for group in groups)
    assert len(set(parts)) == min(3, len(set(groups)))


def test_each_part_gets_its_share_of_each_class():
    strata = np.repeat([0, 1], [80, 8])
    parts = stratified_group_split(strata.tolist(), np.arange(88) // 2, [2, 1, 1], seed=0)
    assert [np.bincount(parts[strata == c]).tolist() for c in (0, 1)] == [[40, 20, 20], [4, 2, 2]]


def test_written_splits_hold_every_record_and_leak_nothing(phantoms, tmp_path):
    data = read_dataset(phantoms / "train")
    write_splits(data, tmp_path / "s", (50, 25, 25), seed=0)
    again = read_dataset(tmp_path / "s")

    def facts(dataset):
        return sorted((r.name, r.region, r.type, r.descriptions, r.group) for r in dataset.records)

    assert again.splits == ("private", "public", "train")
    assert facts(again) == facts(data)
    assert len(again.image_pairs) == len(data.image_pairs)
    summary = summarise(again)
    assert summary.leaks == []
    assert all(min(counts.values()) > 0 for counts in summary.classes.values())


def test_a_shared_patient_and_a_resized_copy_are_both_leaks(lay):
    rows = "Path,Group\ntrain/a.png,p1\ntest/b.png,p1\ntrain/c.png,p2\ntest/d.jpg,p3\ntest/e.png,p4"
    root = lay({"t.csv": rows, "train/a.png": None, "test/b.png": None})
    frame = draw(Case("ear-left", 5))
    frame.save(root / "train/c.png")
    frame.resize((240, 180), Image.Resampling.LANCZOS).save(root / "test/d.jpg", quality=85)
    ImageOps.mirror(frame).save(root / "test/e.png")
    summary = summarise(read_dataset(root))
    assert [leak.groups for leak in summary.leaks] == [["p1"], ["p2", "p3"]]
    assert summary.duplicates == [[str(root / "test/d.jpg"), str(root / "train/c.png")]]


def test_too_few_groups_cannot_be_split(lay, tmp_path):
    with pytest.raises(EntrepError, match="2 groups"):
        write_splits(read_dataset(lay({"a.png": None, "b.png": None})), tmp_path / "s", (2, 1, 1), 0)


def test_frames_of_one_name_are_numbered_past_the_names_that_are_taken(lay):
    root = lay(dict.fromkeys(["a/f-2.png", "b/f.png", "c/F.png", "d/f.png", "e/f-4.png"]))
    written = json.loads(dataset_files(read_dataset(root))["data.json"])
    assert [row["Path"] for row in written] == ["f-2.png", "f.png", "F-3.png", "f-4.png", "f-4-2.png"]
