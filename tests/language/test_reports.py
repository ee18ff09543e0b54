"""Whole sentences of reports. The table is model-written, meaning first; no clinician has reviewed it."""

import csv
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest

from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser
from entrep.language.sides import OPPOSITE, swap_sides
from entrep.language.statements import Statement

PARSER = Parser(Ontology([built_in()]))
ONTOLOGY = PARSER.ontology
with Path(__file__).with_name("sentences.tsv").open(encoding="utf-8", newline="") as file:
    SENTENCES = dict([*csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE)][1:])
CERTAINTIES = {"": "present", "-": "absent", "?": "suspected", "<": "past"}
SIDES = {"L": "left", "R": "right", "B": "both", None: None}


def meant(notation):
    """Read "-concept@site/L:grade:grade"."""
    pattern = r"([-?<]?)([\w-]+)(?:@([\w-]+))?(?:/([LRB]))?((?::[\w-]+)*)"
    certainty, concept, site, side, grades = re.fullmatch(pattern, notation).groups()
    return Statement(concept, site, SIDES[side], tuple(sorted(grades.split(":")[1:])), CERTAINTIES[certainty])


def without_plain_sites(statements):
    """The table names no site that is a whole organ, or that the concept implies."""
    return {
        replace(s, site=None)
        if s.site and s.site in (ONTOLOGY.organ(s.site), ONTOLOGY.site(s.concept))
        else s
        for s in statements
    }


def mirrored(text):
    return {
        replace(s, concept=OPPOSITE.get(s.concept, s.concept), side=OPPOSITE.get(s.side, s.side))
        for s in text
    }


def test_every_sentence_is_read_as_it_was_meant():
    misread = [
        text
        for text, meaning in SENTENCES.items()
        if without_plain_sites(PARSER.read(text).statements)
        != without_plain_sites(map(meant, meaning.split()))
    ]
    assert misread == []


def test_mirroring_a_text_swaps_exactly_its_sides():
    rng, sentences = random.Random(0), list(SENTENCES)
    joined = [rng.choice([", ", ". ", " ", "\n"]).join(rng.sample(sentences, 2)) for _ in range(300)]
    for text in sentences + joined:
        assert set(PARSER.read(swap_sides(text)).statements) == mirrored(PARSER.read(text).statements), text


def test_shuffled_words_are_read_and_name_only_known_concepts():
    rng, words = random.Random(0), " ".join(SENTENCES).split()
    for _ in range(1000):
        text = PARSER.read(" ".join(rng.choices(words, k=rng.randint(1, 14))))
        assert text.present | {term.concept for term in text.terms} <= set(ONTOLOGY.concepts)


@pytest.mark.parametrize(
    "piece", ["L wax R ", "no pus, ", "left, ", "a or ", "(", "xq ", "1-", "polyp? ", "T: "]
)
def test_the_longest_query_is_read(piece):
    PARSER.read(piece * (10_000 // len(piece)))


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("retraction, perforation or wax", [{"retraction", "eardrum-perforation", "earwax"}]),
        ("red drum, wax or pus", [{"redness"}, {"earwax", "pus"}]),
        ("wax or throat", [{"earwax", "throat"}]),
        ("polyp or left ear", [{"polyp", "ear"}]),
        ("no wax or pus", [{"earwax"}, {"pus"}]),
    ],
)
def test_a_query_is_an_and_of_ors(text, groups):
    assert [{s.concept for s in clause} for clause in PARSER.read(text).clauses] == groups


def test_the_order_of_alternatives_does_not_move_them():
    assert set(PARSER.read("wax or pus").statements) == set(PARSER.read("pus or wax").statements)


@pytest.mark.parametrize("pair", [("earwax", "bleeding"), ("cholesteatoma", "button battery")])
def test_the_order_of_two_findings_does_not_move_them(pair):
    first, second = (set(PARSER.read(" and ".join(own)).statements) for own in (pair, pair[::-1]))
    assert first == second


@pytest.mark.parametrize(
    ("text", "posterior"),
    [
        ("tái khám sau 47 ngày", False),
        ("viêm tai giữa; hen sau 2-3 tuan", False),
        ("thủng góc sau 3 mm", True),
        ("polyp dây thanh 1/3 sau 2 tháng nay", True),
    ],
)
def test_sau_before_a_follow_up_time_is_not_posterior(text, posterior):
    assert (
        any(term.concept == "posterior" or "posterior" in term.grades for term in PARSER.read(text).terms)
        == posterior
    )


def test_words_outside_the_ontology_are_a_phrase_with_its_own_side_and_grade():
    text = PARSER.read("left ear: severe zebra striping, no glitter")
    assert (text.phrases, text.denied_words) == (("zebra striping",), ("glitter",))
    assert text.statements[0] == Statement("phrase:zebra striping", "ear", "left", ("severe",))


@pytest.mark.parametrize(
    "text",
    [
        "septum deviated to the left, turbinate hypertrophy",
        "left nasal polyp, turbinate hypertrophy",
        "amidan P độ 2, T độ 3, cuốn dưới quá phát",
        "left ear wax, turbinate hypertrophy",
        "r/o turbinate hypertrophy s/p T-tube",
    ],
)
def test_a_side_in_doubt_is_left_unset(text):
    assert [s.side for s in PARSER.read(text).statements if s.concept == "turbinate-hypertrophy"] == [None]
