import pytest

from entrep.language.parser import parser_with
from entrep.language.writing import translate


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        ("màng nhĩ bình thường (P)", "en", "eardrum: normal (right)"),
        ("possible perforation of the left drum", "vi", "nghi thủng màng nhĩ (trái)"),
        ("không vẹo vách ngăn", "en", "no septal deviation"),
        # A measurement or an unknown word would be lost.
        ("perforation of 3 mm", "vi", None),
        ("earwax, seen by Smithson", "vi", None),
        ("", "vi", None),
    ],
)
def test_a_description_is_translated_whole_or_not_at_all(text, language, expected):
    assert translate(text, parser_with(), language, None) == expected
