import numpy as np
import pytest
from scipy.optimize import check_grad

from entrep.fitting.findings import ABSENT, PRESENT, UNMENTIONED, fit_findings
from entrep.fitting.fusion_weights import fit_weights
from entrep.fitting.info_nce import fit_projection, hard_negatives, info_nce
from entrep.model.heads.concepts import ALWAYS, NEVER, Concepts
from entrep.model.heads.linear import l2_normalize, sigmoid
from entrep.model.heads.outputs import HeadOutputs


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_finding_that_reports_often_leave_out_is_still_learnt_as_present(rng):
    shown = np.arange(600) % 3 == 0
    features = rng.normal(size=(600, 5)) + 4 * shown[:, None] * np.eye(5)[0]
    labels = np.where(rng.random(600) < 0.35, UNMENTIONED, np.where(shown, PRESENT, ABSENT))[:, None]

    def found(labels):
        probabilities = sigmoid(fit_findings(features[None], labels[None], np.arange(600) % 4)[0](features))[
            :, 0
        ]
        return probabilities[shown].mean(), probabilities[~shown].mean()

    assert found(labels)[0] > 0.75 and found(labels)[1] < 0.05
    assert found(np.where(labels == UNMENTIONED, ABSENT, labels))[0] < 0.67


def test_a_finding_is_only_as_likely_as_its_region():
    concepts = Concepts(2, {"ear": [ALWAYS, NEVER], "wax": [0, NEVER]})
    evidence = HeadOutputs(np.array([0.6, 0.4, 0.5]), 2, 0)
    assert [concepts.probability(evidence, name) for name in ("ear", "wax", "other")] == pytest.approx(
        [0.6, 0.3, 0]
    )


def test_the_pair_losss_gradient_is_its_slope(rng):
    x, pairs, negatives = (
        rng.normal(size=(6, 3)),
        np.array([[0, 1], [1, 0], [0, 2]]),
        np.tile(np.arange(6) > 2, (3, 1)),
    )

    def part(which):
        return lambda flat: np.ravel(info_nce(flat.reshape(3, 3), x, pairs, negatives)[which]).squeeze()

    assert check_grad(part(0), part(1), rng.normal(size=9)) < 1e-4


def test_the_hardest_negatives_are_mined_among_those_allowed():
    mined = hard_negatives(np.array([[0.9, 0.8, 0.1, 0.5]]), np.array([[False, True, True, True]]), 2)
    assert mined.tolist() == [[False, True, False, True]]


def test_the_pair_loss_brings_unseen_pairs_together(rng):
    sites = np.arange(400) // 2
    x, partner = (
        l2_normalize(np.c_[rng.normal(size=(200, 8))[sites], 2 * rng.normal(size=(400, 3))]),
        np.arange(400) ^ 1,
    )
    projection = fit_projection(x, np.c_[np.arange(200), partner[:200]], sites, 0.03)

    def found(vectors):
        return ((vectors @ vectors.T - 9 * np.eye(400)).argmax(axis=1) == partner)[200:].mean()

    assert found(x) < 0.3 and found(l2_normalize(x @ projection.T)) > 0.9


def test_the_evidence_that_predicts_relevance_gets_the_weight(rng):
    relevant = np.arange(30) < 3
    lists = [
        (rng.normal(size=(3, 30)) * [[1], [1], [0]] + np.outer([2, 0, 0], relevant), relevant)
        for _ in range(50)
    ]
    signal, noise, silent = fit_weights(lists, (1, 1, 1))
    assert signal > 4 * noise and silent == 1
