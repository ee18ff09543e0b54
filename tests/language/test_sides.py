import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrep.language.sides import swap_sides


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Left ear, RIGHT nostril", "Right ear, LEFT nostril"),
        ("vẹo vách ngăn (T)", "vẹo vách ngăn (P)"),
        ("tai P, mũi (t)", "tai T, mũi (p)"),
        ("L ear, eye_left", "R ear, eye_right"),
        (unicodedata.normalize("NFD", "tai trái"), "tai phải"),
        ("grommet AD, wax AS, same as before", "grommet AS, wax AD, same as before"),
        ("Rt ear r/o OME, s/p graft\nR>L", "Lt ear r/o OME, s/p graft\nL>R"),
        ("tube left in place, bé trai, vừa phải", "tube left in place, bé trai, vừa phải"),
        ("tai phai", "tai trai"),
        ("không phải polyp, mũi phải", "không phải polyp, mũi trái"),
        ("bright cleft, T-tube, T2, hai bên", "bright cleft, T-tube, T2, hai bên"),
    ],
)
def test_side_words_swap_and_nothing_else_does(text, expected):
    assert swap_sides(text) == expected


@given(st.lists(st.sampled_from(["left", "Right", "trái", "PHẢI", "(T)", "R", "tai", "bright", ","])))
def test_swapping_twice_changes_nothing(words):
    assert swap_sides(swap_sides(" ".join(words))) == " ".join(words)
