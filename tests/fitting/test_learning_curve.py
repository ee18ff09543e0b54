import numpy as np

from entrep.fitting.learning_curve import learning_curve
from entrep.fitting.logistic import LogisticRegression
from entrep.fitting.tasks import Task


def curve(features, labels, groups):
    folds, task = groups // 2 % 5, Task(("a", "b"), np.array([labels, labels]))
    regression = LogisticRegression(features[None], labels[None], 2)
    logits = regression.out_of_fold(folds, [10])[0, 0]
    return learning_curve(regression, 10, logits, task, folds, groups, 0), logits


def test_the_curve_doubles_the_groups_and_ends_at_the_cross_validated_accuracy():
    groups = np.arange(200) // 2
    labels = groups % 2
    features = np.random.default_rng(0).normal(size=(200, 60)) + 0.35 * labels[:, None]
    points, logits = curve(features, labels, groups)
    assert [(point.groups, point.frames) for point in points] == [(10, 20), (20, 40), (40, 80), (80, 160)]
    assert points[-1].accuracy == (logits.argmax(axis=1) == labels).mean() > points[0].accuracy + 0.03


def test_no_point_is_scored_on_groups_that_it_learnt():
    groups = np.arange(400) // 2
    # Features that only tell the group would give 75% at the third point, had half of the groups leaked.
    features = np.random.default_rng(0).normal(size=(200, 150))[groups]
    assert max(point.accuracy for point in curve(features, groups % 2, groups)[0]) < 0.62


def test_too_few_groups_give_no_curve():
    groups = np.arange(40) // 10
    assert curve(np.random.default_rng(0).normal(size=(40, 3)), groups % 2, groups)[0] == ()
