from pathlib import Path

import pytest

from entrep import EntrepError
from entrep.data.locate import FrameIndex

FRAMES = ["a/v1/f.png", "a/v2/f.png", "a/v2/old/f.png", "b/v1/f.png", "train/x/f.png", "test/x/f.png"]
INDEX = FrameIndex(Path("root", name) for name in FRAMES)


@pytest.mark.parametrize(
    ("name", "table", "split", "expected"),
    [
        ("V2\\F.PNG", "t.csv", None, "a/v2/f.png"),
        ("D:/export/b/v1/f", "t.csv", None, "b/v1/f.png"),
        ("b/v1/f.png", "tables/t.csv", None, "b/v1/f.png"),
        ("b/v1/f.png", "a/t.csv", None, "a/v1/f.png"),
        ("f.png", "a/v2/t.csv", None, "a/v2/f.png"),
        ("x/f.png", "t.csv", "test", "test/x/f.png"),
        ("x/f.png", "t.csv", "train", "train/x/f.png"),
    ],
)
def test_frames_of_one_name_are_told_apart_by_table_folders_and_split(name, table, split, expected):
    assert INDEX.find(name, Path("root", table), split) == Path("root", expected)


def test_two_frames_that_match_equally_are_both_named():
    with pytest.raises(EntrepError, match=r"could be root.a.v1.f\.png or root.b.v1.f\.png"):
        INDEX.find("v1/f.png", Path("root/t.csv"))
