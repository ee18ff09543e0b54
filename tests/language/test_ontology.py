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


def test_an_extension_wins_an_id_and_a_wording_that_are_built_in():
    findings = {"fleshy": {"en": ["fleshy look"]}, "plug": {"en": ["tube"]}}
    parser = Parser(Ontology([built_in(), ("mine.toml", {"format": 1, "findings": findings})]))
    assert {"fleshy", "abnormal"} <= parser.read("fleshy look").present
    assert "plug" in parser.read("tube").present


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"findings": {"x": {"en": ["x"], "parents": ["otitiss"]}}}, 'Did you mean "otitis"'),
        ({"findings": {"x": {}}}, "has no wording"),
        ({"findings": {"x": {"english": ["x"]}}}, "english: unknown setting"),
        ({"findings": {"ear": {"en": ["x"]}}}, "already among the anatomy"),
        ({"anatomy": {"ear": {"parents": ["eardrum"]}}}, "its own ancestor"),
        ({"findings": {"x": {"en": ["x"], "means": ["pus"]}}}, "a single concept"),
        ({"shorthand": {"x": ["lefft"]}}, 'Did you mean "left"'),
        ({"format": 2}, "newer than this entrep"),
    ],
)
def test_a_bad_extension_is_told_what_is_wrong(table, message):
    with pytest.raises(EntrepError, match=f"mine.toml.*{message}"):
        Ontology([built_in(), ("mine.toml", table)])
