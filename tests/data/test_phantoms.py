import numpy as np
import pytest

from entrep import LabelSet, read_dataset
from entrep.data.phantoms.frames import Case, draw
from entrep.imaging.preprocess import Preprocess

CROP = Preprocess(size=32, mean=(0, 0, 0), std=(1, 1, 1))


def test_phantoms_cover_every_class_in_both_languages(phantoms):
    data = read_dataset(phantoms / "train")
    assert data.synthetic
    assert {r.region for r in data.records} == set(LabelSet.load("ent7").names)
    assert all(len(r.descriptions) == 2 for r in data.records)


@pytest.mark.parametrize("organ", ["ear", "nose"])
def test_a_mirrored_left_side_looks_like_a_right_side(organ):
    def typical(side, first_seed):
        timed_frames = [
            CROP.square(draw(Case(f"{organ}-{side}", first_seed + n), size=(128, 96))) for n in range(30)
        ]
        return np.mean(timed_frames, axis=0)

    left, right = typical("left", 0), typical("right", 100)
    assert ((left[:, ::-1] - right) ** 2).mean() < ((left - right) ** 2).mean() / 2
