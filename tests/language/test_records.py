import random
from pathlib import Path

import numpy as np
import pytest

from entrep import LabelSet
from entrep.core.labels import Label
from entrep.language.matching import NO, SILENT, YES, StatementMatcher
from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord

PARSER = Parser(Ontology([built_in()]))
LABELS = {label.name: label for label in LabelSet.load("ent7").classes}


def matcher(*records):
    return StatementMatcher.of(PARSER.ontology, records)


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
    assert matcher(record(region, description)).fits(statement) == [
        {True: YES, False: NO, None: SILENT}[answer]
    ]


def test_a_description_of_the_other_side_is_left_out_unless_a_person_overruled_it():
    [wax] = PARSER.read("right earwax").statements
    kept, overruled = (record("ear-right", "wax in the left ear", overrule=flag) for flag in (False, True))
    assert kept.conflicts and overruled.conflicts
    assert matcher(kept, overruled).fits(wax).tolist() == [SILENT, YES]
    assert matcher(overruled).says("left") == [NO]


def test_a_description_of_another_organ_is_ignored():
    nose = record("nose-left", "perforated eardrum", overrule=True)
    assert nose.conflicts and nose.present == {"nose", "left"}


def test_the_way_that_a_septum_bends_is_not_the_frames_side():
    nose = record("nose-left", "vẹo vách ngăn sang phải")
    assert not nose.conflicts
    assert [matcher(nose).says(concept)[0] for concept in ("septal-deviation", "right")] == [YES, NO]


def test_a_record_gets_the_same_verdicts_alone_among_others_and_in_a_grown_or_partial_index():
    lines = Path(__file__).with_name("sentences.tsv").read_text("utf-8").splitlines()[1:]
    rng, texts = random.Random(0), [line.partition("\t")[0] for line in lines if "\t" in line]
    records = [record(rng.choice([*LABELS]), "; ".join(rng.sample(texts, 2))) for _ in range(30)]
    asked = [statement for one in records for statement in one.statements][::3]
    alone = np.array([[own.fits(statement)[0] for statement in asked] for own in map(matcher, records)])
    grown = StatementMatcher(matcher(*records[:7]).index.extended(records[7:]))
    rows = np.array([29, 3, 3, 11])
    for index, expected in ((grown, alone), (StatementMatcher(grown.index.take(rows)), alone[rows])):
        assert np.array_equal(np.transpose([*map(index.fits, asked)]), expected)
    assert {*alone.ravel()} == {YES, NO, SILENT}
