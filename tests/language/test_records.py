import pytest

from entrep import LabelSet
from entrep.core.labels import Label
from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord

PARSER = Parser(Ontology([built_in()]))
LABELS = {label.name: label for label in LabelSet.load("ent7").classes}


def record(region, text, **options):
    return ParsedRecord.read(PARSER, [text], LABELS.get(region, Label(name=region)), **options)


@pytest.mark.parametrize(
    ("region", "description", "query", "answer"),
    [
        ("ear", "wax on the left, right ear normal", "right earwax", False),
        ("ear", "wax on the left, right ear normal", "left earwax", True),
        ("ear", "wax on the left, right ear normal", "normal ear", False),
        ("ear", "wax on the left, right ear normal", "normal right ear", True),
        ("ear-right", "wax on the left, right ear normal", "normal ear", True),
        ("ear-right", "wax on the left, right ear normal", "earwax", False),
        ("ear-left", "retracted drum", "left retraction", True),
        ("ear-left", "retracted drum", "right retraction", False),
        ("ear-left", "no wax", "right ear without wax", False),
        ("ear", "wax, drum normal", "normal eardrum", True),
        ("ear", "wax, drum normal", "normal ear", False),
        ("ear", "left wax", "no wax on the right", None),
        ("ear", "bilateral wax", "left wax", True),
        ("ear", "?cholesteatoma", "cholesteatoma", None),
        ("ear", "?cholesteatoma", "no cholesteatoma", None),
        ("ear", "?cholesteatoma", "suspected cholesteatoma", True),
        ("ear", "history of otitis media", "otitis", None),
        ("ear", "s/p tympanoplasty", "tympanoplasty", True),
        ("ear", "normal eardrum", "no perforation", True),
        ("nose", "mild wax, severe polyp", "earwax", False),
        ("nose", "mild pus, severe polyp", "severe pus", False),
        ("nose", "polyp grade 3", "large polyp", True),
        ("nose", "polyp grade 3", "polyp grade 4", False),
        ("nose", "polyp", "large polyp", None),
        ("nose", "no large polyp", "polyp", None),
        ("nose", "polyp or papilloma", "polyp", None),
        ("nose", "pus in the middle meatus", "runny nose", True),
        ("nose-left", "septum deviated to the right", "septum deviated to the right", True),
        ("nose-left", "deviated septum", "septum deviated to the left", None),
        ("nose", "mild zebra striping", "zebra striping", True),
        ("vc-open", "pooling in the left piriform sinus", "left piriform pooling", True),
    ],
)
def test_a_record_agrees_contradicts_or_is_silent(region, description, query, answer):
    [statement] = PARSER.read(query).statements
    assert record(region, description).fits(statement) is answer


def test_a_description_of_the_other_side_is_left_out_unless_a_person_overruled_it():
    [wax] = PARSER.read("right earwax").statements
    kept, overruled = (record("ear-right", "wax in the left ear", overrule=flag) for flag in (False, True))
    assert (kept.fits(wax), kept.conflicts) == (None, True)
    assert (overruled.fits(wax), overruled.conflicts, overruled.says("left")) == (True, True, False)


def test_a_description_of_another_organ_is_ignored():
    nose = record("nose-left", "perforated eardrum", overrule=True)
    assert nose.conflicts and nose.present == {"nose", "left"}


def test_the_way_that_a_septum_bends_is_not_the_frames_side():
    nose = record("nose-left", "vẹo vách ngăn sang phải")
    assert not nose.conflicts and nose.says("septal-deviation") and nose.says("right") is False
