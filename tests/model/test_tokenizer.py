import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from entrep.language.queries import normalise
from entrep.model.tokenizer import Tokenizer, first_tokens


@pytest.fixture(scope="module")
def whole(model_folder):
    content = (model_folder / "tokenizer.json").read_bytes()
    return content, Tokenizer(content)


@settings(max_examples=8)
@given(st.text(min_size=1, max_size=40))
@example("vẹo vách ngăn (T), ｍyringosclerosis ㎏ 👂\U000e0041")
def test_the_quick_way_gives_the_same_tokens(whole, text):
    content, tokenize = whole
    assert first_tokens(content, normalise(text)) == tokenize(text).tolist()


def test_a_special_token_takes_the_whole_vocabulary(whole):
    content, tokenize = whole
    assert Tokenizer(content, lazy=True)("ear <mask>").tolist() == tokenize("ear <mask>").tolist()
