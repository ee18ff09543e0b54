import unicodedata
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from entrep.language.matching import NO, SILENT, YES, StatementMatcher
from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser
from entrep.language.records import ParsedRecord
from entrep.language.sides import swap_sides

PARSER = Parser(Ontology([built_in()]))
CONCEPTS = PARSER.ontology.concepts


def read(text):
    return " ".join("-" * term.negated + term.concept for term in PARSER.read(text).terms)


def bare(text):
    letters = unicodedata.normalize("NFD", text).replace("đ", "d")
    return "".join(c for c in letters if not unicodedata.combining(c))


@pytest.mark.parametrize(
    ("meaning", "wordings"),
    [
        (
            "eardrum-perforation",
            "perforated TM|hole in the ear drum|thủng màng nhĩ|màng nhĩ bị thủng|thủng TM",
        ),
        ("acute-otitis-media", "AOM|VTG cấp|acute infection of the middle ear|otitis media, acute"),
        ("left septal-deviation", "vẹo vách ngăn (T)|septum deviated to the left|DNS (l)|VN lệch sang trái"),
        ("right ear", "R ear|tai P|tai (P)|tai bên phải|Rt ear|không phải tai trái|ear-right"),
        ("both nasal-polyp", "bilateral nasal polyps|polyp mũi hai bên|polyps in the left and right nostril"),
        ("open", "dây thanh mở|cords apart|the cords aren't closed|dây thanh không khép"),
        ("myringosclerosis", "vôi hoá màng nhĩ|vôi hóa màng nhĩ|calcified drum"),
        ("incomplete-closure", "dây thanh khép không kín|incomplete glottic closure"),
        ("paralysis", "dây thanh không di động|immobile vocal fold"),
        (
            "eardrum -eardrum-perforation",
            "intact eardrum|màng nhĩ không thủng|MN ko thủng|no hole in the drum",
        ),
        ("ear -earwax", "no wax|ear without wax|wax-free ear|tai chưa ghi nhận ráy|wax: none|ráy tai (-)"),
        ("ear normal", "tai bt|ear, no abnormality|tai không có bất thường|tai bình thường"),
    ],
)
def test_wordings_of_one_meaning_read_alike(meaning, wordings):
    assert {text: read(text) for text in wordings.split("|") if read(text) != meaning} == {}
    assert len({PARSER.read(text).text for text in wordings.split("|")}) == 1


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("no wax, pus or blood", "ear -bleeding -earwax -pus"),
        ("no wax, red eardrum", "eardrum redness -earwax"),
        ("no wax and normal drum", "eardrum normal -earwax"),
        ("no pus but polyps in the nose", "nasal-polyp -pus"),
        ("ko thủng, có mủ", "pus -perforation"),
        ("no perforation of the left eardrum", "left eardrum -eardrum-perforation"),
        ("no large polyp", "-polyp"),
        ("polyp, not severe", "polyp -severe"),
        ("no pus\npolyp", "polyp -pus"),
        ("cholesteatoma cannot be excluded", "cholesteatoma"),
    ],
)
def test_a_negation_reaches_as_far_as_it_should(text, meaning):
    assert read(text) == meaning


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("mang nhi mo", "dullness"),
        ("day thanh mo", "open"),
        ("màng nhĩ đỏ", "eardrum redness"),
        ("MANG NHI DO", "eardrum redness"),
        ("polyp tai mui trai", "left nasal-polyp"),
        ("polyp tại mũi", "nasal-polyp"),
        ("ray va mu", "earwax pus"),
        ("mu o VA va vom", "adenoid pus pus"),
        ("viem tai giua nang", "severe otitis-media"),
        ("T-tube", "ventilation-tube"),
    ],
)
def test_the_other_words_settle_what_collides(text, meaning):
    assert read(text) == meaning


def test_a_typo_is_corrected_openly_but_never_towards_an_opposite():
    [term] = PARSER.read("cholestaetoma").terms
    assert (term.concept, term.words, term.corrected) == ("cholesteatoma", "cholestaetoma", True)
    assert read("viem tai guia") == "otitis-media"
    assert [PARSER.read(word).other_words for word in ("aducted", "hypoplasia")] == [
        ("aducted",),
        ("hypoplasia",),
    ]


@pytest.mark.parametrize(
    ("text", "concept", "answer"),
    [
        ("CSOM", "otitis", True),
        ("otitis", "chronic-otitis-media", None),
        ("no otitis", "chronic-otitis-media", False),
        ("earwax", "perforation", None),
        ("normal ear", "perforation", False),
        ("left ear", "right", False),
        ("throat", "earwax", False),
    ],
)
def test_what_is_not_mentioned_is_not_absent(text, concept, answer):
    matcher = StatementMatcher.of(PARSER.ontology, [ParsedRecord(PARSER, PARSER.read(text).statements)])
    assert matcher.says(concept) == [{True: YES, False: NO, None: SILENT}[answer]]


@pytest.mark.parametrize(
    "text", ["niêm mạc họng", "đường giữa", "viem tai giau", "scare", "clod", "pulp", "polls"]
)
def test_a_real_word_is_never_corrected(text):
    assert not any(term.corrected or term.concept in ("normal", "closed") for term in PARSER.read(text).terms)


def test_every_wording_that_only_one_concept_has_says_that_concept():
    wordings = [(name, text) for name, c in CONCEPTS.items() for text in (*c.en, *c.vi, *c.short)]
    owners = Counter(text for _, text in wordings)
    shared = {text for words in PARSER.ontology.grammar.values() for text in (*words.en, *words.vi)}
    shared |= {text for concept in CONCEPTS.values() for text in concept.denials}
    lost = [
        (name, text)
        for name, text in wordings
        if owners[text] == 1 and text not in shared and name not in PARSER.read(text).present
    ]
    # Alone and in capitals, these are commoner words: "ít", millimetres, "patient" and "right".
    assert [text for _, text in lost] == ["IT", "MM", "PT", "RT"]
    assert len(CONCEPTS) >= 120 and all(concept.en and concept.vi for concept in CONCEPTS.values())


def test_vietnamese_reads_alike_however_it_is_typed():
    wordings = [text for concept in CONCEPTS.values() for text in concept.vi if " " in text]
    assert all(
        read(unicodedata.normalize("NFD", text)) == read(text.upper()) == read(text) for text in wordings
    )
    # Without marks these also spell "sáng bóng", "mũi hồng", "niêm mạc hồng" and "soi mũi".
    assert {text for text in wordings if read(bare(text)) != read(text)} == {
        "bóng sàng",
        "mũi họng",
        "niêm mạc họng",
        "sỏi mũi",
    }


@given(st.sampled_from(["left", "L", "trái", "(T)", "trai"]), st.sampled_from(["ear", "tai", "mũi"]))
def test_a_mirrored_description_reads_as_the_other_side(side, organ):
    assert read(swap_sides(f"{organ} {side}")) == read(f"{organ} {side}").replace("left", "right")


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from(["no", "or", ",", "free", "both", "L", "R", "wax", "ear"]) | st.text(max_size=6))
)
def test_any_text_is_read(words):
    statement = PARSER.read(" ".join(words))
    assert {term.concept for term in statement.terms} | statement.present <= set(CONCEPTS)
