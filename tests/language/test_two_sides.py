"""Generated reports about both sides, in which each side has findings of its own."""

import random
from dataclasses import dataclass

import pytest

from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser

PARSER = Parser(Ontology([built_in()]))


@dataclass
class Style:
    """`forms` name a side and what it shows. `findings` are wordings, with the concept that each says."""

    sides: list[tuple[str, str]]
    forms: list[str]
    findings: dict[str, str]
    asides: list[str]


ENGLISH = [("left", "right"), ("L", "R"), ("Lt", "Rt")]
VIETNAMESE = [("trái", "phải"), ("T", "P"), ("(T)", "(P)")]
STYLES = {
    "ear": Style(
        ENGLISH,
        [
            "{side} ear: {shows}",
            "{side}: {shows}",
            "{side} ear {shows}",
            "{side} TM {shows}",
            "{side} ear has {shows}",
        ],
        {
            "wax": "earwax",
            "perforation": "perforation",
            "pus": "pus",
            "retracted": "retraction",
            "red": "redness",
        },
        ["dry", "clean", "intact", "normal", "clear", "yellow", "mobile", "no granulation"],
    ),
    "nose": Style(
        ENGLISH,
        [
            "{side} nostril: {shows}",
            "{side}: {shows}",
            "{side} middle meatus {shows}",
            "on the {side}, {shows}",
        ],
        {"polyp": "polyp", "crusts": "crust", "pus": "pus", "swollen": "swelling", "pale": "pallor"},
        ["dry", "clean", "patent", "normal", "clear", "no bleeding"],
    ),
    "tai": Style(
        VIETNAMESE,
        ["tai {side}: {shows}", "bên {side}: {shows}", "tai {side} {shows}", "màng nhĩ {side} {shows}"],
        {
            "ráy": "earwax",
            "thủng": "perforation",
            "có mủ": "pus",
            "co lõm": "retraction",
            "sung huyết": "redness",
        },
        ["khô", "sạch", "sáng", "bình thường", "trong", "còn nguyên", "không nấm"],
    ),
    "dây thanh": Style(
        VIETNAMESE,
        ["dây thanh {side}: {shows}", "bên {side} {shows}", "DT {side} {shows}"],
        {
            "có polyp": "polyp",
            "liệt": "paralysis",
            "phù nề": "swelling",
            "sung huyết": "redness",
            "bạch sản": "leukoplakia",
        },
        ["nhẵn", "bình thường", "khô", "không loét"],
    ),
}


def report(style, rng):
    """Return a text, and the side of each finding that it names."""
    words, findings = rng.choice(style.sides), rng.sample(list(style.findings), 4)
    parts, truth = [], {}
    for number, side in enumerate(rng.sample(["left", "right"], 2)):
        named = findings[2 * number :][: rng.randint(1 - number, 2)]
        truth |= {style.findings[wording]: side for wording in named}
        shows = named + rng.sample(style.asides, rng.randint(0 if named else 1, 2))
        rng.shuffle(shows)
        form = rng.choice(style.forms)
        parts.append(form.format(side=words[side == "right"], shows=", ".join(shows)))
    return rng.choice([", ", ". ", "; ", "\n"]).join(parts), truth


@pytest.mark.parametrize("style", STYLES)
def test_no_finding_moves_to_the_other_side(style):
    rng, moved = random.Random(0), []
    for text, truth in (report(STYLES[style], rng) for _ in range(600)):
        for statement in PARSER.read(text).statements:
            if statement.certainty == "present" and statement.concept in PARSER.ontology.concepts:
                meant = {truth[c] for c in PARSER.ontology.implied([statement.concept]) if c in truth}
                moved += [text] * bool(meant and statement.side not in (None, *meant))
    assert moved == []
