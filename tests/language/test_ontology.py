import pytest

from entrep import EntrepError
from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser


def test_an_extension_adds_wordings_and_concepts():
    findings = {
        "earwax": {"en": ["gunk"]},
        "keratosis-obturans": {"parents": ["earwax"], "vi": ["nút biểu bì"]},
    }
    parser = Parser(Ontology([built_in(), ("mine.toml", {"findings": findings})]))
    assert all("earwax" in parser.read(text).present for text in ("gunk", "cerumen", "nut bieu bi"))
    assert parser.read("gunk").text == "earwax"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"findings": {"x": {"en": ["x"], "parents": ["otitiss"]}}}, 'Did you mean "otitis"'),
        ({"findings": {"x": {}}}, "has no wording"),
        ({"findings": {"x": {"english": ["x"]}}}, "english: unknown setting"),
        ({"findings": {"ear": {"en": ["x"]}}}, "already among the anatomy"),
        ({"anatomy": {"ear": {"parents": ["eardrum"]}}}, "its own ancestor"),
        ({"findings": {"x": {"en": ["x"], "means": ["pus"]}}}, "a single concept"),
        ({"format": 2}, "newer than this entrep"),
    ],
)
def test_a_bad_extension_is_told_what_is_wrong(table, message):
    with pytest.raises(EntrepError, match=f"mine.toml.*{message}"):
        Ontology([built_in(), ("mine.toml", table)])
