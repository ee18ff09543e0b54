import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.calibration import calibration_curve

from entrep.scoring.uncertainty import bootstrap, calibration_error, reliability


def test_calibration_error_weighs_each_bin_by_its_frames():
    assert calibration_error([0.95, 0.95, 0.95, 0.55], [True, True, False, True]) == pytest.approx(
        (0.85 + 0.45) / 4
    )


@given(st.lists(st.tuples(st.floats(0, 1), st.booleans()), min_size=1))
def test_reliability_equals_scikit_learns(answers):
    confidences, right = zip(*answers, strict=True)
    accuracy, confidence = calibration_curve(right, confidences, n_bins=10, pos_label=True)
    bins = reliability(confidences, right)
    assert [b.accuracy for b in bins] + [b.confidence for b in bins] == pytest.approx(
        [*accuracy, *confidence]
    )


def test_errors_that_come_in_whole_groups_widen_the_interval():
    right = np.repeat([1, 0] * 10, 20)

    def width(groups):
        [(low, high)] = bootstrap(lambda draw: [right[draw].mean()], groups)
        return high - low

    assert width(range(400)) == pytest.approx(2 * 1.96 * 0.5 / 400**0.5, rel=0.15)
    assert width(np.arange(400) // 20) == pytest.approx(2 * 1.96 * 0.5 / 20**0.5, rel=0.15)
