from collections import Counter

import numpy as np
import pytest

from entrep import LabelSet, read_dataset
from entrep.data.phantoms.detailed import DetailedCase, detailed_cases, detailed_catalogue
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


def test_detailed_phantoms_have_up_to_three_findings_in_a_long_tail():
    made = detailed_cases(100, seed=0)
    assert {len(case.graded) for case in made} == {0, 1, 2, 3}
    counts = Counter(name for case in made if "ear" in case.region for name, _ in case.graded)
    assert counts["wax"] > 3 * counts["lint"] > 0
    assert len({case.descriptions()[0] for case in made}) > 400


def test_every_finding_of_a_detailed_phantom_shows_and_grows_with_its_grade():
    def pixels(region, *graded):
        return np.asarray(draw(DetailedCase(region, 1, graded=graded), size=(128, 96)), float)

    for region in ("ear-left", "nose-right", "throat", "vc-open"):
        organ = detailed_catalogue()["regions"][region]["organ"]
        for name in detailed_catalogue()["organs"][organ]["findings"]:
            mild, severe = (abs(pixels(region, (name, g)) - pixels(region)).sum() for g in ("mild", "severe"))
            assert 0 < mild < severe, (region, name)


def test_detailed_phantoms_are_written_as_a_synthetic_dataset(cli, tmp_path):
    assert cli("phantoms", tmp_path / "out", "--cases", 1, "--detailed").status == 0
    data = read_dataset(tmp_path / "out")
    assert data.synthetic and len(data) == 14
    assert {r.description_en for r in data.records} == {c.descriptions()[0] for c in detailed_cases(1, 0)}
