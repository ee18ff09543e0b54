"""Heads that learn the anatomy and not the camera, on features made up for each property."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from entrep.core.records import Record
from entrep.fitting.calibration import calibrate_classes
from entrep.fitting.devices import confounding_warnings, device_figures, device_folds
from entrep.fitting.finding_patches import FindingsHead, Patches, with_patch_head
from entrep.fitting.findings import ABSENT, PRESENT, Block, fit_findings
from entrep.fitting.frozen import fit_frozen_head
from entrep.fitting.novelty import fit_domain, fit_novelty
from entrep.fitting.pca import principal_axes
from entrep.fitting.tasks import Task, Tasks
from entrep.fitting.views import AS_TAKEN, View, ViewFeatures, training_views
from entrep.model.heads.bundle import Heads
from entrep.model.heads.linear import Linear, log_softmax
from entrep.model.heads.novelty import organ_discount

FRAMES = 120
LABELS, FOLDS = np.arange(FRAMES) % 2, np.arange(FRAMES) // 2 % 3
UNSIDED = Task(("a", "b"), np.array([LABELS, LABELS]), [0, 1])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def viewed(views, *values, deep_blocks=()):
    return ViewFeatures(
        views, np.array(values), [SimpleNamespace(width=values[0].shape[1], deep_blocks=deep_blocks)]
    )


def test_a_large_dataset_gets_fewer_random_cameras():
    assert training_views(500, True, 3) == [(0, False), (0, True), (1, False), (2, True), (3, False)]
    assert training_views(50_000, False, 3) == [(0, False), (1, False)]


def test_randomised_pca_equals_scikit_learns(rng):
    x = rng.normal(size=(300, 20)) * 0.5 ** np.arange(20)
    variances, axes = principal_axes(x - x.mean(axis=0), 8)
    reference = PCA(3).fit(x)
    assert variances[:3] == pytest.approx(reference.explained_variance_, rel=0.01)
    assert np.abs(axes[:3]) == pytest.approx(np.abs(reference.components_), abs=0.01)


def test_mirror_images_teach_the_side_that_a_camera_would_give_away(rng):
    side, camera = 2.0 * LABELS - 1 + 0.5 * rng.normal(size=FRAMES), 2.0 * LABELS - 1
    task = Task(("left", "right"), np.array([LABELS, 1 - LABELS]), [1, 0])
    features = viewed([AS_TAKEN, View(0, True)], np.c_[side, camera], np.c_[-side, camera])
    left_ear_on_the_other_camera = np.array([-1.0, 1.0])
    assert fit_frozen_head(task, features, FOLDS).head(left_ear_on_the_other_camera).argmax() == 0
    unmirrored = fit_frozen_head(task, viewed([AS_TAKEN], features.values[0]), FOLDS)
    assert unmirrored.head(left_ear_on_the_other_camera).argmax() == 1


def test_the_patch_head_finds_a_sign_in_one_patch_that_the_mean_hides(rng):
    tokens = rng.normal(size=(6, FRAMES, 40, 8))
    tokens[:, LABELS == 1, 0, 0] = 8
    views = [View(camera) for camera in range(6)]
    features = viewed(views, *tokens.mean(axis=2) + 0.3 * rng.normal(size=(6, FRAMES, 8)))
    linear, fit = (fit_frozen_head(UNSIDED, features, FOLDS, None, given) for given in ([], [*tokens]))
    assert (linear.out_of_fold[0].argmax(axis=1) == LABELS).mean() < 0.75
    assert (fit.out_of_fold[0].argmax(axis=1) == LABELS).mean() > 0.9
    heads = Heads.from_bytes(Heads(8, (), patch_pooling=fit.patch_pooling).to_bytes())
    assert (
        fit.head(heads.with_patch_units(features.values[0], tokens[0])).argmax(axis=1) == LABELS
    ).mean() > 0.9


def test_a_small_finding_gets_patch_units_of_its_own_after_the_regions(rng):
    tokens = rng.normal(size=(6, FRAMES, 40, 8))
    tokens[:, LABELS == 1, 0, 0] = 8
    features, labels = rng.normal(size=(6, FRAMES, 8)), np.tile(LABELS[:, None], (6, 1, 1))
    patches = Patches([*tokens], Linear(rng.normal(size=(3, 8)), np.zeros(3)))
    linear = FindingsHead(*fit_findings(features, labels, FOLDS), patches.pooling)
    fit = with_patch_head(linear, patches, labels, [Block(np.arange(1))], FOLDS)
    heads = Heads.from_bytes(Heads(8, (), findings=fit.head, patch_pooling=fit.pooling).to_bytes())
    applied = heads.outputs(heads.with_patch_units(features[0], tokens[0])).findings
    assert ((fit.out_of_fold[:, 0] > 0) == LABELS).mean() > 0.9
    assert ((applied[:, 0] > 0.5) == LABELS).mean() > 0.9
    assert (fit.pooling.weight[:3] == patches.pooling.weight).all()


def test_another_camera_is_out_of_the_domain_and_only_another_organ_is_flagged(rng):
    def frames(camera=0.0, organ=0.0):
        return rng.normal(size=(FRAMES, 40)) + np.r_[np.full(20, organ), np.full(20, camera)]

    features = viewed([AS_TAKEN, View(1)], frames(), frames(camera=2), deep_blocks=(20,))
    heads = Heads(
        40, (), novelty=fit_novelty(features, FOLDS), domain=fit_domain(features.values[0], FOLDS, 0.8)
    )
    assert np.mean([*map(heads.is_unfamiliar, frames(camera=3))]) < 0.1
    assert all(map(heads.is_out_of_domain, frames(camera=3))) and all(
        map(heads.is_unfamiliar, frames(organ=3))
    )
    assert np.mean([*map(heads.is_out_of_domain, frames())]) < 0.35


def test_a_rare_finding_borrows_from_its_relative(rng):
    kinds = np.r_[np.full(60, 1), np.full(3, 2), np.zeros(140, int)]

    def frames(kinds):
        return rng.normal(size=(len(kinds), 100)) + 0.2 * (kinds > 0)[:, None]

    features, labels = frames(kinds)[None], np.where(kinds[:, None] == [1, 2], PRESENT, ABSENT)[None]
    test = np.arange(1000) % 2 * 2
    unseen, one_group = frames(test), np.zeros(len(kinds), int)
    alone, shared = (
        roc_auc_score(test > 0, fit_findings(features, labels, one_group, blocks)[0](unseen)[:, 1])
        for blocks in ([], [Block(np.arange(2), np.ones((2, 2)))])
    )
    assert shared > alone + 0.05


def records(*pairs):
    return [Record("", Path(), region, device=device) for region, device in pairs]


def test_a_class_from_one_device_is_warned_of():
    assert [*confounding_warnings(records(("ear", "A"), ("ear", "A"), ("nose", "B"), ("nose", "C")))] == [
        'Every "ear" frame is from one device, "A". Test it on another.',
        "The device alone predicts the class of 100% of the frames, against 50% for the commonest class. "
        "Accuracy on held-out groups may overstate that on another camera.",
    ]
    mixed = records(("ear", "A"), ("ear", "B"), ("nose", "A"), ("nose", "B"))
    assert [*confounding_warnings(mixed)] == [] and device_folds(mixed[::2]) is None


def test_a_device_is_scored_only_on_classes_that_another_device_shows():
    frames = records(("open", "A"), ("closed", "A"), ("open", "B"), ("closed", "B"), ("ear", "C"))
    task = Task(("open", "closed", "ear"), np.array([[0, 1, 0, 1, 2]] * 2))
    tasks = Tasks({"region": task}, None, np.array([0, 0, 1]), np.ones(5, bool))
    assert device_figures(frames, tasks, np.eye(3)[[0, 0, 0, 2, 0]]) == {
        "device: A": {"frames": 2, "accuracy": 0.5, "organ_accuracy": 1},
        "device: B": {"frames": 2, "accuracy": 0.5, "organ_accuracy": 0.5},
    }


def test_a_sure_organ_excuses_a_distance_whatever_the_side():
    ear_of_either_side, any_organ = np.array([[0.5, 0.5, 0], [0.25, 0.25, 0.5]])
    assert organ_discount(ear_of_either_side, [0, 0, 1]) == pytest.approx(np.exp(-0.3))
    assert organ_discount(any_organ, [0, 0]) == 1


def test_a_few_wrong_labels_do_not_make_the_brier_temperature_unsure():
    logits = np.tile([[4.0, 0], [0, 4.0]], (100, 1)) * np.r_[np.full(4, 4), np.ones(196)][:, None]
    labels = np.arange(200) % 2 ^ (np.arange(200) < 4)
    temperature, _ = calibrate_classes(logits, labels, brier=True)
    assert (
        np.exp(log_softmax(logits[4] / temperature))[0] > 0.98 and calibrate_classes(logits, labels)[0] > 1.5
    )
