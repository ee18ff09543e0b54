import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression as Reference
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.ensemble import MemberLogits, fit_ensemble
from entrep.fitting.folds import validation_mask
from entrep.fitting.image_vector import fit_image_vector
from entrep.fitting.logistic import LogisticRegression
from entrep.fitting.novelty import fit_domain
from entrep.fitting.solver import ridge
from entrep.fitting.text_space import fit_text_space
from entrep.model.heads.linear import Linear, l2_normalize, log_softmax


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_logistic_regression_equals_scikit_learns(rng):
    y = rng.integers(3, size=120)
    x = 5 * (rng.normal(size=(120, 6)) + np.eye(6)[y]) + 3
    expected = Reference(C=0.1, tol=1e-8).fit(scale(x), y).predict_proba(scale(x))
    assert np.exp(log_softmax(LogisticRegression(x[None], y[None], 3).fit(10)(x))) == pytest.approx(
        expected, abs=5e-3
    )


@pytest.mark.parametrize("shape", [(30, 5), (5, 30)])
def test_ridge_equals_scikit_learns(rng, shape):
    x, y = rng.normal(size=shape), rng.normal(size=(shape[0], 2))
    assert ridge(x, y, 3) == pytest.approx(Ridge(3, fit_intercept=False).fit(x, y).coef_)


def test_the_temperature_undoes_overconfidence(rng):
    honest = 2 * rng.normal(size=(5000, 3))
    drawn = (honest + rng.gumbel(size=honest.shape)).argmax(axis=1)
    assert calibrate_classes(4 * honest, drawn)[0] == pytest.approx(4, rel=0.06)


def test_memorised_groups_do_not_make_a_head_sure(rng):
    groups = np.arange(400) // 5
    features, targets, folds = (
        rng.normal(size=(80, 100))[groups],
        rng.integers(2, size=80)[groups],
        groups % 5,
    )
    regression = LogisticRegression(features[None], targets[None], 2)
    l2, logits = regression.choose_l2(folds, validation_mask(targets, folds))
    head, _ = fit_ensemble("ab", [MemberLogits([(0, regression.fit(l2))], logits)], targets, folds)
    assert head.probabilities(rng.normal(size=(200, 100))).max(axis=1).mean() < 0.7


def test_a_single_group_gives_an_uncalibrated_head(rng):
    candidate = MemberLogits([(0, Linear(np.eye(2), np.zeros(2)))], np.zeros((1, 40, 2)))
    head, logs = fit_ensemble("ab", [candidate], np.arange(40) % 2, np.zeros(40, int))
    assert (head.temperature, logs) == (None, None)


def test_the_vote_goes_to_the_member_that_knows(rng):
    targets, same = rng.integers(2, size=500), Linear(np.eye(2), np.zeros(2))
    noise, signal = rng.normal(size=(500, 2)), rng.normal(size=(500, 2)) + 2 * np.eye(2)[targets]
    candidates = [MemberLogits([(0, same)], noise[None]), MemberLogits([(2, same)], signal[None])]
    head, logs = fit_ensemble("ab", candidates, targets, np.arange(500) % 3)
    assert head.members[1].share > 0.9
    assert head.log_probabilities(np.c_[noise, signal]) == pytest.approx(logs)


def test_only_points_off_the_training_subspace_are_unfamiliar(rng):
    points = rng.normal(size=(600, 4)) @ rng.normal(size=(4, 400)) + 0.2 * rng.normal(size=(600, 400))
    novelty = fit_domain(points[:300], np.arange(300) % 3, passed=0.99)
    assert np.mean([novelty.is_unfamiliar(point) for point in points[300:]]) < 0.04
    assert all(novelty.is_unfamiliar(point) for point in points.std() * rng.normal(size=(50, 400)))


def test_the_image_vector_ignores_what_changes_between_views(rng):
    sites = np.arange(200) // 2
    features = rng.normal(size=(100, 12))[sites] + 3 * rng.normal(size=(200, 1))
    pairs = np.c_[np.arange(200), np.arange(200) ^ 1]

    def found(vectors):
        return (
            (l2_normalize(vectors) @ l2_normalize(vectors).T - 9 * np.eye(200)).argmax(axis=1) == pairs[:, 1]
        ).mean()

    head = fit_image_vector(features, pairs, pairs, sites, sites % 5).head
    assert found(features) < 0.6 and found(head(features)) > 0.9


def test_a_translation_finds_the_frames_of_its_meaning(rng):
    english, other = l2_normalize(rng.normal(size=(2, 3, 16)))
    kinds = np.arange(60) % 3
    features = np.eye(8)[kinds] + 0.1 * rng.normal(size=(60, 8))
    space, *_ = fit_text_space(
        features, english[kinds], np.r_[english, other], np.r_[english, english], np.arange(60) % 4
    )
    best = (l2_normalize(space.words(other)) @ l2_normalize(space.frames(features)).T).argmax(axis=1)
    assert kinds[best].tolist() == [0, 1, 2]
