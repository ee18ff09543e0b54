"""An examination's frames, lines and report. The model's answers are set by the tests."""

import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from visits import PATIENT, make_model_say, numbers, picture, problems

import entrep
from entrep.core.labels import LabelSet
from entrep.library.feedback.examples import examples_in
from entrep.library.query.smoothing import smooth_regions
from entrep.library.regions import RegionNames
from entrep.library.service import LibraryService

CLASSES = LabelSet.load("ent7").classes
NAMES = [label.name for label in CLASSES]


def latest(library, patient=PATIENT):
    return library.examinations(patient)[0]


def regions(library, patient=PATIENT):
    return {examined.region: examined for examined in latest(library, patient).regions}


def words(html):
    return " ".join(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", html).split())


def entry(library, frame):
    return LibraryService.of(library).frame_details(frame).entry


def test_a_visit_is_laid_out_by_region(small, visited):
    shown = regions(small)
    assert {name: (own.frame.frame, own.frame.guessed) for name, own in shown.items()} == {
        "nose": (visited["nose"], True),
        "ear-right": (visited["right"], True),
        "ear-left": (visited["left"], False),
    }
    assert [other.frame for other in shown["ear-right"].others] == [visited["right-soft"]]
    assert latest(small).missing == ["nose-right", "nose-left", "vc-open", "vc-closed", "throat"]
    assert latest(small).previous == small.examinations(PATIENT)[1].number


@pytest.mark.parametrize("blur", [0.6, 1.5, 3])
@pytest.mark.parametrize("answer", [{"ear-right": 0.999}, "ear-left", {"ear-left": 0.5, "ear-right": 0.49}])
def test_a_blurred_copy_is_not_chosen_however_sure_the_model_is_of_it(small, lay, blur, answer):
    small.add(lay({"a.png": picture(1, blur), "b.png": picture(1)}), patient="A")
    frames = numbers(small)
    make_model_say(small, {frames["a"]: answer, frames["b"]: {"ear-right": 0.82, "ear-left": 0.17}})
    assert [examined.frame.frame for examined in latest(small, "A").regions] == [frames["b"]]


def test_a_well_lit_frame_and_a_sure_one_win(small, lay):
    files = {"dim.png": picture(1, light=0.3), "unsure.png": picture(2), "good.png": picture(3)}
    small.add(lay(files), patient="A")
    frames = numbers(small)
    make_model_say(small, dict.fromkeys(frames.values(), "throat") | {frames["unsure"]: {"throat": 0.6}})
    assert regions(small, "A")["throat"].frame.frame == frames["good"]


def test_a_swap_confirms_a_region_only_in_a_confirmed_frames_place(small, visited):
    swap = small.choose(visited["right-soft"])
    assert (regions(small)["ear-right"].frame.frame, swap.details) == (visited["right-soft"], {})
    small.correct(visited["right-soft"], region="ear-right", description_en="earwax")
    swap = small.choose(visited["right"])
    shown = regions(small)["ear-right"]
    assert (shown.frame.frame, shown.frame.guessed) == (visited["right"], False)
    assert shown.line.stored == {"description_en": "earwax"}
    small.undo(swap.id)
    assert (
        regions(small)["ear-right"].frame.frame == visited["right-soft"]
        and entry(small, visited["right"]).guessed
    )
    small.choose(visited["nose"], region="nose-left")
    assert "nose-left" not in latest(small).missing and problems(small) == []


def test_nothing_suggested_is_printed_until_it_is_accepted_and_then_it_is_learnt(small, visited):
    line = regions(small)["ear-right"].line
    assert line.stored == {} and line.suggested.keys() == {"description_en", "description"}
    small.correct(visited["left"], description_en="", description="")
    draft = small.report(PATIENT)
    assert "Draft, not signed" in draft.html and draft.html.count("<img") == 3
    assert not re.search("(?i)right ear|\\bnose|nasal|" + line.suggested["description_en"], words(draft.html))
    assert words(draft.html).count("region not confirmed") == 2
    assert "Frames printed without a confirmed region or side: 2" in draft.warnings
    small.correct(visited["right"], region="ear-right", **line.suggested)
    assert f"right ear {line.suggested['description_en']}" in words(small.report(PATIENT).html)
    assert f"tai phải {line.suggested['description']}" in words(small.report(PATIENT, language="vi").html)
    learnt = {record.name: record for record in examples_in(small._session.snapshot())[1].data.records}
    assert learnt[str(visited["right"])].description == line.suggested["description"]


def test_a_translation_is_only_a_suggestion(small, visited):
    old = {examined.region: examined.line for examined in small.examinations(PATIENT)[1].regions}
    assert old["ear-left"].stored == {"description": "ráy tai"}
    assert "earwax" in old["ear-left"].suggested["description_en"]
    assert "left ear ráy tai" in words(small.report(PATIENT, date="2024-01-31").html)


def test_a_line_about_the_other_side_is_held_back_and_two_languages_that_differ_are_named(small, visited):
    small.correct(visited["left"], description_en="right eardrum perforation")
    line = regions(small)["ear-left"].line
    assert line.conflicts and line.suggested == {"description_en": "left eardrum perforation"}
    assert "perforation" not in small.report(PATIENT).html
    small.correct(visited["left"], description_en="perforation", description="ráy tai")
    assert regions(small)["ear-left"].line.differs


def test_a_guessed_frames_description_is_not_printed_under_a_confirmed_region(small, visited):
    small.correct(visited["right"], region="ear-right")
    small.correct(visited["right-soft"], description_en="cholesteatoma")
    assert regions(small)["ear-right"].line.suggested == {"description_en": "cholesteatoma"}
    assert "cholesteatoma" not in small.report(PATIENT).html


def test_a_line_is_not_lost_to_a_stale_page_a_moved_frame_or_the_other_language(small, visited):
    visits, number = LibraryService.of(small).visits, latest(small).number
    small.choose(visited["right-soft"])
    visits.save_line(number, visited["right-soft"], {"description_en": "perforation"}, {}, "Lan")
    for frame in ("right", "right-soft"):
        with pytest.raises(entrep.EntrepError, match="changed this region"):
            visits.save_line(number, visited[frame], {"description_en": "normal"}, {}, "Minh")
    visits.save_line(
        number, visited["left"], {"description_en": "cholesteatoma", "description": "ráy tai"}, None, "Lan"
    )
    assert regions(small)["ear-left"].line.stored == {"description_en": "cholesteatoma"}
    small.correct(visited["left"], region="ear-right")
    assert regions(small)["ear-right"].line.stored == {"description_en": "perforation; cholesteatoma"}


def test_no_description_is_hidden_by_anothers(small, lay):
    table = "Path,Class,DescriptionEN\na.png,ear-right,normal right drum\nb.png,ear-right,left perforation\n"
    table += "c.png,ear-left,normal\nd.png,,cholesteatoma"
    small.add(
        lay({f"{name}.png": picture(n) for n, name in enumerate("abcd")} | {"t.csv": table}), patient="A"
    )
    make_model_say(small, {1: "ear-right", 2: "ear-right", 3: "ear-left", 4: "ear-left"})
    shown, report = regions(small, "A"), small.report("A")
    assert shown["ear-right"].line.conflicts and "perforation" not in report.html
    assert shown["ear-left"].line.unprinted == ("cholesteatoma",)
    assert "Descriptions of other frames that are not printed: 1" in report.warnings


def test_conflicting_sides_are_named_and_a_record_that_contradicts_itself_prints_no_side(small, lay):
    table = "Path,Class,Side\na.png,ear-left,right\nb.png,nose-left,"
    small.add(lay({"a.png": picture(1), "b.png": picture(2), "t.csv": table}), patient="A")
    make_model_say(small, {1: "ear-left", 2: "nose-right"})
    assert latest(small, "A").conflicts == [1, 2]
    assert "left nasal cavity ear , side not confirmed" in words(small.report("A").html)


def test_a_signed_report_is_kept_as_it_was_and_a_change_makes_a_new_version(small, visited):
    small.heading = "An Bình clinic\n12 Lê Lợi"
    small.conclude(PATIENT, "Wax.\nReview in a month.")
    first = small.report(PATIENT, previous=True, sign=True, author="Dr Lan")
    for text in (
        "An Bình clinic",
        PATIENT,
        "12 Mar 2024",
        "Last visit: 31 Jan 2024",
        "Wax.",
        "version 1",
        "Dr Lan",
    ):
        assert text in words(first.html)
    assert "right eardrum perforation" in first.html and "Draft" not in first.html
    assert small.report(PATIENT).html == small.report(PATIENT, sign=True, author="Dr Lan").html == first.html
    small.conclude(PATIENT, "Normal.")
    assert small.report(PATIENT).signed is None
    assert small.report(PATIENT, sign=True, author="Lan").signed.version == 2
    assert small.report(PATIENT, version=1).html == first.html
    assert "Wax." in small.report(PATIENT, version=1, language="vi").html
    with pytest.raises(entrep.EntrepError, match="signed report is kept"):
        small.undo(LibraryService.of(small).changes(1)[0].id)


def test_only_the_draft_that_was_read_is_signed(small, visited):
    visits, number = LibraryService.of(small).visits, latest(small).number
    digest = visits.report_status(number, None).digest
    small.conclude(PATIENT, "Written by someone else")
    with pytest.raises(entrep.EntrepError, match="has changed since"):
        visits.sign(number, None, digest, "Lan")
    with pytest.raises(entrep.EntrepError, match="changed the conclusion"):
        visits.conclude(number, "Mine", "", "Lan")


def test_users_text_stays_text_in_a_report(small, visited):
    hostile = '<script>alert(1)</script> src="frame:1" {{ 7*7 }}'
    small.heading = hostile
    small.reassign([visited["other"]], patient=hostile)
    small.correct(visited["other"], description_en=hostile)
    small.conclude(hostile, hostile)
    html = small.report(hostile, sign=True, author=hostile).html
    assert "<script" not in html and html.count("&lt;script&gt;") == 5 and html.count("data:image") == 1


def test_the_command_writes_what_python_gives(small, visited, cli, tmp_path):
    folder, out = tmp_path / "small", tmp_path / "report.html"
    assert cli("library", "heading", folder, "An Bình", "12 Lê Lợi").out == "An Bình\n12 Lê Lợi\n"
    report = "report", folder, "--patient", PATIENT.lower(), "--out", out
    result = cli(
        *report,
        "--date",
        "31/1/2024",
        "--language",
        "vi",
        "--conclusion",
        "Thủng",
        "--sign",
        "--author",
        "Lan",
        "--json",
    )
    assert json.loads(result.out)["signed"]["version"] == 1
    assert out.read_text("utf-8") == small.report(PATIENT, date="2024-01-31", language="vi").html
    assert "not printed" in cli(*report).err and "12 Mar 2024" in out.read_text("utf-8")
    for flags, cause in (
        (("--date", "2020-01-01"), "Their examinations: 2024-03-12, 2024-01-31"),
        (("--patient", "nobody"), "no patient with that ID"),
        (("--version", "3"), "no signed version 3"),
        (("--language", "fr", "--conclusion", "Stored?"), "Choose en or vi"),
        (("--out", tmp_path / "a.pdf"), "ends in .html"),
    ):
        assert cause in cli(*report, *flags).err
    assert latest(small).conclusion == ""


def test_a_side_is_shown_only_where_it_is_recorded_or_sure(small, visited, cli, tmp_path):
    def shown(name):
        listed = entry(small, visited[name])
        return listed.shown, listed.guessed

    assert [*map(shown, ("left", "right", "nose"))] == [
        ("ear-left", False),
        ("ear-right", True),
        ("nose", True),
    ]
    make_model_say(small, {visited["left"]: "ear-right"})
    table = cli("search", tmp_path / "small", "ear")
    assert re.search(r"ear-left +.*[/\\]left.png", table.out) and re.search(
        r"ear-right\? +.*[/\\]right.png", table.out
    )
    assert "question mark" in table.err
    small.correct(visited["right"], region="")
    assert shown("right") == (None, False)


def test_a_model_without_sides_shows_and_takes_recorded_ones(small):
    names = RegionNames(LabelSet.infer(["ear", "vc-open"]), small._session.snapshot().text_pipeline.parser)
    assert names.settle("ear-left", None, "ear") == names.settle(None, "left", "ear") == "ear-left"
    assert names.settle("nose-right", None, "ear") == names.resolve("mũi phải") == "nose-right"
    assert names.expected == NAMES
    hands = RegionNames(LabelSet.load("hand,foot"), small._session.snapshot().text_pipeline.parser)
    assert hands.expected == hands.recordable == ["hand", "foot"]


def test_every_visit_keeps_its_place_over_time(small, lay):
    dates = ["2024-05-01"] * 125 + ["2020-01-01", "2022-01-01"]
    table = "Path,Date\n" + "".join(f"{n}.png,{date}\n" for n, date in enumerate(dates))
    small.add(lay(dict.fromkeys(f"{n}.png" for n in range(len(dates))) | {"t.csv": table}), patient="A")
    over_time = LibraryService.of(small).frame_details(1).over_time
    assert [entry.date for entry in over_time] == ["2024-05-01"] * 40 + ["2022-01-01", "2020-01-01"]


def smoothed(scenes, corrected=None):
    """Each scene is its start, its end, its region and the model's probability. The rest is the mirror's."""
    probabilities = np.zeros((len(scenes), len(NAMES)))
    for row, (_, _, name, probability) in zip(probabilities, scenes, strict=True):
        other = CLASSES[NAMES.index(name)].mirror or ("vc-closed" if name == "vc-open" else "vc-open")
        row[NAMES.index(name)], row[NAMES.index(other)] = probability, 1 - probability
    result = smooth_regions(probabilities, [[scene[:2]] for scene in scenes], CLASSES, corrected or {})
    return [(NAMES[row.argmax()], round(row.max(), 2)) for row in result]


def test_one_ear_does_not_change_sides_within_a_second():
    scenes = [(0, 3, "ear-right", 0.9), (3, 4, "ear-left", 0.9), (4, 8, "ear-right", 0.9)]
    assert smoothed(scenes) == [("ear-right", 0.8)] * 3  # (7 × 0.9 + 0.1) / 8


def test_the_side_changes_after_a_gap_or_on_long_evidence_and_the_cords_at_any_time():
    for scenes in (
        [(0, 1.5, "ear-right", 0.9), (4, 5, "ear-left", 0.9)],
        [(0, 5, "ear-right", 0.99), (5, 10, "ear-left", 0.99)],
        [(0, 2, "vc-open", 0.9), (2, 2.2, "vc-closed", 0.9), (2.2, 4, "vc-open", 0.9)],
        [(0, 1, "ear-right", 0.9), (1, 2, "ear-left", 0.9), (2, 3, "ear-right", 0.9)],  # A TIFF's pages.
    ):
        assert smoothed(scenes) == [scene[2:] for scene in scenes]


def test_a_corrected_side_holds_for_its_run_only():
    scenes = [(0, 2, "ear-right", 0.7), (2, 4, "ear-right", 0.7), (9, 12, "ear-right", 0.7)]
    assert smoothed(scenes, {0: NAMES.index("ear-left")}) == [
        ("ear-left", 1),
        ("ear-left", 1),
        ("ear-right", 0.7),
    ]


@given(st.lists(st.tuples(st.floats(0, 4), st.floats(0, 3), st.integers(0, 99)), min_size=1, max_size=12))
def test_smoothing_gives_probabilities_and_no_more_confidence_than_any_frame_had(scenes):
    ends = np.cumsum([gap + length for gap, length, _ in scenes])
    spans = [[(end - length, end)] for end, (_, length, _) in zip(ends, scenes, strict=True)]
    raw = np.array([np.random.default_rng(seed).dirichlet([0.3] * 7) for *_, seed in scenes])
    result = smooth_regions(raw, spans, CLASSES, {})
    assert np.allclose(result.sum(axis=1), 1) and (result <= raw.max(axis=0) + 1e-9).all()
