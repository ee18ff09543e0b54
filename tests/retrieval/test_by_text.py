from dataclasses import replace

import numpy as np
import pytest

from entrep.core.labels import LabelSet
from entrep.fitting.concepts import DescribedFrames, choose_concepts
from entrep.fitting.findings import ABSENT, PRESENT, UNLABELLED
from entrep.language.matching import StatementMatcher
from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.model.heads.bundle import Heads, Ranking
from entrep.model.heads.concepts import Concepts
from entrep.model.heads.outputs import FrameVectors, HeadOutputs
from entrep.retrieval.by_text import admissible, search
from entrep.retrieval.describe import findings_in
from entrep.retrieval.gallery import Gallery
from entrep.retrieval.text_query import TextQuery

PARSER = Parser(Ontology([built_in()]))
LABELS = {label.name: label for label in LabelSet.load("ent7").classes}
REGIONS = ["ear-left", "ear-right", "vc-open"]
CASES = [
    ("ear-left", "small perforation, large granulation"),
    ("ear-left", "large perforation, small granulation"),
    ("ear-left", "large perforation"),
    ("ear-right", "large perforation"),
    ("ear-right", "retraction"),
    ("ear-right", "zorbling"),
    ("vc-open", "left polyp, right cyst"),
    ("vc-open", "right polyp, left cyst"),
    ("vc-open", "right polyp"),
]


def described(cases):
    records = [ParsedRecord.read(PARSER, [text], LABELS[region]) for region, text in cases]
    regions, labels = np.array([REGIONS.index(region) for region, _ in cases]), [*map(LABELS.get, REGIONS)]
    return DescribedFrames(records, regions >= 0, np.arange(len(cases)), regions, labels, (), ())


@pytest.fixture(scope="module")
def learnt():
    """Heads, and a gallery without records in which they see each of the cases rightly."""
    frames = described(CASES * 3)
    rules, labels = choose_concepts(PARSER, frames)
    findings = np.where(np.array(labels).T == PRESENT, 0.95, 0.05)[: len(CASES)]
    outputs = HeadOutputs.of((len(CASES),), np.eye(3)[frames.regions[: len(CASES)]], None, findings)
    heads = Heads(0, (), concepts=Concepts(3, rules), ranking=Ranking(completeness=1))
    empty = np.zeros((len(CASES), 0))
    return heads, Gallery(FrameVectors(empty, empty, outputs), np.zeros(len(CASES), bool))


def hits(heads, gallery, words):
    query = TextQuery(PARSER.read(words), PARSER.ontology, heads)
    return search(heads, gallery, query, np.zeros(0), len(gallery), admissible(gallery, query))


@pytest.mark.parametrize(
    ("words", "fitting"),
    [
        ("left ear, small perforation", {0}),
        ("large perforation, small granulation", {1}),
        ("right ear, perforation or retraction", {3, 4}),
        ("left ear without granulation", {2}),
        ("left vocal cord polyp", {6}),
        ("right ear zorbling", {5}),
    ],
)
def test_each_statement_is_scored_with_its_own_side_and_grade(learnt, words, fitting):
    found = hits(*learnt, words)
    assert {hit.row for hit in found if hit.fits} == {hit.row for hit in found[: len(fitting)]} == fitting


def test_a_frame_that_shows_no_more_than_was_asked_for_comes_first(learnt):
    assert [hit.row for hit in hits(*learnt, "left ear, large perforation")[:2]] == [2, 1]


@pytest.mark.parametrize("words", ["left ear", "left ear, quuxish", "left ear, perforation, cholesteatoma"])
def test_a_query_that_is_broad_or_not_understood_holds_no_finding_against_a_frame(learnt, words):
    assert len({hit.score for hit in hits(*learnt, words)[:3]}) == 1


def test_hits_stay_in_the_organ_that_the_record_or_else_the_model_gives(learnt):
    heads, gallery = learnt
    records = [ParsedRecord.read(PARSER, (), label) for label in (None, LABELS["vc-open"], LABELS["throat"])]
    corrected = replace(
        gallery,
        records=StatementMatcher.of(PARSER.ontology, records),
        record_of=np.array([1, 0, 0, 0, 0, 0, 2, 0, 0]),
    )
    assert {hit.row for hit in hits(heads, gallery, "vocal cords")} == {6, 7, 8}
    assert {hit.row for hit in hits(heads, corrected, "vocal cords")} == {0, 7, 8}
    assert hits(heads, corrected, "cholesteatoma") == []


def test_a_findings_side_is_not_taken_from_another_finding_in_the_record(learnt):
    heads, gallery = learnt
    records = [ParsedRecord.read(PARSER, texts, LABELS["vc-open"]) for texts in ([], ["right cyst"])]
    gallery = replace(
        gallery,
        records=StatementMatcher.of(PARSER.ontology, records),
        record_of=(np.arange(len(CASES)) == 6).astype(int),
    )
    assert {hit.row for hit in hits(heads, gallery, "right vocal cord polyp") if hit.fits} == {7, 8}


def test_a_finding_is_described_with_its_own_grade(learnt):
    heads, gallery = learnt
    found = findings_in(heads, PARSER.ontology, gallery.vectors.outputs[0])[:2]
    assert {f.concept: f.details for f in found} == {
        "eardrum-perforation": ("mild",),
        "granulation": ("severe",),
    }


def test_a_grade_is_learnt_only_from_the_frames_with_its_finding():
    rules, labels = choose_concepts(PARSER, described(CASES * 2))
    assert labels[rules["granulation|severe"][0]][:3].tolist() == [PRESENT, ABSENT, UNLABELLED]


@pytest.mark.parametrize(("groups", "kept"), [(2, False), (3, True)])
def test_a_phrase_that_few_groups_use_stays_out_of_the_model(groups, kept):
    rules, _ = choose_concepts(PARSER, described([*CASES[:5], *[("ear-left", "large zorbling")] * groups]))
    assert any("zorbling" in concept for concept in rules) == kept
