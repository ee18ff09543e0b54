import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from entrep.language.queries import normalise
from entrep.model.tokenizer import Tokenizer, load_whole


@pytest.fixture(scope="module")
def tokenizers(model_folder):
    content = (model_folder / "tokenizer.json").read_bytes()
    return Tokenizer(content), load_whole(content)


@settings(max_examples=200)
@given(st.text(max_size=40) | st.text("earwx màngnhĩ ,.", max_size=80))
@example("vẹo vách ngăn (T), ｍyringosclerosis ㎏ 👂\U000e0041")
@example("ear <mask>")
@example("otitis media, " * 100)
def test_a_reduced_vocabulary_gives_the_same_tokens(tokenizers, text):
    reduced, whole = tokenizers
    assert reduced(text).tolist() == whole.encode(normalise(text)).ids
