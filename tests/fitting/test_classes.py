import numpy as np
import pytest

from entrep import LabelSet
from entrep.fitting.lessons.classes import allowed_classes, region_classes, teach
from entrep.fitting.lessons.residual import PcaBasis
from entrep.fitting.standardise import Standardiser
from entrep.library.feedback.active_learning import select_informative
from entrep.model.heads.bundle import Heads
from entrep.model.heads.linear import l2_normalize

ENT7 = LabelSet.load("ent7")


@pytest.mark.parametrize(
    ("old", "given", "classes"),
    [
        ([], ["ear-left", "throat"], ["throat", "ear"]),
        ([], ["ear-left", "ear-right", "ear", None], ["ear-right", "ear-left"]),
        (["ear-left", "ear-right"], ["ear", "vc-open"], ["ear-left", "ear-right", "vc-open"]),
    ],
)
def test_a_side_is_learnt_only_beside_the_other_one(old, given, classes):
    assert region_classes(old, given, ENT7) == classes


def test_an_organ_allows_each_of_its_classes():
    allowed = allowed_classes(["ear-left", "ear-right", "throat"], ["ear", "ear-left", None], ENT7)
    assert allowed.tolist() == [[True, True, False], [True, False, False], [False] * 3]


def test_a_head_gains_a_class_keeps_its_old_ones_and_survives_saving():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 3
    features = (rng.normal(size=(3, 200))[truth] + rng.normal(size=(300, 200))).astype(np.float32)

    def taught(old, names, rows):
        basis = PcaBasis.of(features[rows], Standardiser.fit(features), 1)
        allowed = np.eye(len(names), dtype=bool)[truth[rows]]
        return teach(old, names, allowed, features[rows], basis, np.arange(len(rows)) % 5).head

    old = taught(None, "ab", np.flatnonzero(truth < 2)[:60])
    new = Heads.from_bytes(Heads(200, (0, 0), taught(old, "abc", np.flatnonzero(truth == 2)[:10])).to_bytes())
    assert (new.region.probabilities(features).argmax(axis=1) == truth).mean() > 0.97


def test_review_takes_one_of_each_burst_and_none_like_an_answered_frame():
    rng = np.random.default_rng(0)
    frames = l2_normalize(np.repeat(np.eye(20)[:4], 10, axis=0) + 0.02 * rng.normal(size=(40, 20)))
    assert sorted(pick // 10 for pick in select_informative(frames, frames[:1], np.ones(40), 3)) == [1, 2, 3]
    assert select_informative(frames, frames[:0], np.where(np.arange(40) == 25, 0.9, 0.1), 1) == [25]
