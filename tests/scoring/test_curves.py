import math
from dataclasses import astuple

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from entrep.scoring.curves import accuracy_by_coverage, roc_auc

SCORES = st.floats(0, 1) | st.sampled_from([0.25, 0.5])


@given(st.lists(st.tuples(st.booleans(), SCORES)), SCORES, SCORES)
def test_auc_equals_scikit_learns(frames, of_a_positive, of_a_negative):
    positive, scores = zip(*frames, (True, of_a_positive), (False, of_a_negative), strict=True)
    assert roc_auc(positive, scores) == pytest.approx(roc_auc_score(positive, scores))


def test_auc_needs_positives_and_negatives():
    assert math.isnan(roc_auc([True, True], [0.1, 0.9])) and math.isnan(roc_auc([False], [0.1]))


def test_tied_answers_are_kept_together_and_an_unanswered_frame_is_never_covered():
    curve = accuracy_by_coverage([0.6, 0.9, 0.6, 0.3], [True, True, False, False], frames=5)
    assert [*map(astuple, curve)] == [(0.9, 0.2, 1), (0.6, 0.6, 2 / 3), (0.3, 0.8, 0.5)]
