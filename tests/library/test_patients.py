"""Finding patients, moving frames, merging, and what a removal takes."""

import json
import shutil
import sqlite3
import unicodedata
from contextlib import closing

import pytest
from library.traces import traces_left, upload
from tiny_model import TINY_MODEL
from visits import PATIENT, picture, problems

import entrep
from entrep.library.service import LibraryService


def days(library, patient):
    return [examination.date for examination in library.examinations(patient)]


@pytest.mark.parametrize(
    "text", ["đức", "DUC", "bnduc01", "duc-0", " n đ ", unicodedata.normalize("NFD", "Đức")]
)
def test_a_patient_is_found_by_any_part_of_the_id(small, visited, text):
    [patient] = small.patients(text)
    assert (patient.id, patient.examinations, patient.frames, patient.last_date) == (
        PATIENT,
        2,
        6,
        "2024-03-12",
    )


def test_a_whole_id_comes_first_and_signs_are_no_wildcards(small, visited):
    small.reassign([visited["old-left"]], patient="02")
    assert [patient.id for patient in small.patients("02")] == ["02", "BN-02"]
    assert len(small.patients()) == 3 and small.patients("%") == small.patients("_") == []


def test_a_move_is_one_change_that_labels_nothing_and_can_be_undone(small, visited):
    moved = [visited["right"], visited["nose"]]
    change = small.reassign(moved, patient="bn-02", date="1/2/2024")
    assert small.frames(patient="BN-02", until="2024-02-01") == sorted(moved)
    assert days(small, "BN-02") == ["2024-03-12", "2024-02-01"]
    service = LibraryService.of(small)
    assert service.overview().checked == 0 and service.frame_details(moved[1]).changes == [change]
    small.undo(change.id)
    assert days(small, "BN-02") == ["2024-03-12"] and problems(small) == []


def test_importing_again_keeps_a_persons_patient(small, visited, tmp_path):
    small.reassign([visited["other"]], patient="BN-03")
    (tmp_path / "data/other.png").touch()
    assert small.add(tmp_path / "data").skipped == []
    assert small.add([(tmp_path / "data/other.png").read_bytes()], patient="BN-03").skipped == []
    assert small.frames(patient="BN-03") == [visited["other"]] and small.patients("BN-02") == []


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({}, "Give a patient or a date"),
        ({"date": "31/31/2024"}, "not a date"),
        ({"patient": "a" * 201}, "1 to 200"),
    ],
)
def test_a_bad_move_changes_nothing(small, visited, values, cause):
    with pytest.raises(entrep.EntrepError, match=cause):
        small.reassign([visited["other"]], **values)
    assert LibraryService.of(small).changes(5) == []


def test_the_conclusion_follows_a_whole_examination_but_not_a_single_frame(small, visited):
    small.conclude(PATIENT, "Perforation", date="2024-01-31")
    single = small.reassign([visited["old-left"]], patient="BN-02")
    assert [examination.conclusion for examination in small.examinations("BN-02")] == ["", ""]
    small.undo(single.id)
    whole = small.reassign([visited["old-left"], visited["old-right"]], date="2024-02-01")
    assert [(e.date, e.conclusion) for e in small.examinations(PATIENT)][1] == ("2024-02-01", "Perforation")
    small.undo(whole.id)
    assert [(e.date, e.conclusion) for e in small.examinations(PATIENT)][1] == ("2024-01-31", "Perforation")


def test_a_merge_takes_frames_reports_and_later_files_and_can_be_undone(small, visited):
    signed = small.report("BN-02", sign=True, author="Lan").html
    change = small.merge_patients("bn-02", into=PATIENT)
    small.add([picture(50)], patient="BN-02", date="2024-05-01")
    assert [patient.id for patient in small.patients("BN-02")] == [PATIENT]
    assert small.frames(patient="BN-02") == small.frames(patient=PATIENT) == small.frames()
    assert small.report(PATIENT, date="2024-03-12", version=1).html == signed
    with pytest.raises(entrep.EntrepError, match="one patient already"):
        small.merge_patients(PATIENT, into="BN-02")
    small.undo(change.id)
    assert days(small, "BN-02") == ["2024-05-01", "2024-03-12"] and len(small.frames(patient=PATIENT)) == 6
    assert small.report("BN-02", date="2024-03-12").html == signed and problems(small) == []


def test_merges_can_be_undone_in_any_order(small, visited):
    small.reassign([visited["nose"]], patient="C")
    first, second = small.merge_patients("C", into="BN-02"), small.merge_patients("BN-02", into=PATIENT)
    small.undo(first.id)
    assert {patient.id: patient.frames for patient in small.patients()} == {"C": 1, PATIENT: 6}
    small.undo(second.id)
    assert {patient.id: patient.frames for patient in small.patients()} == {"C": 1, "BN-02": 1, PATIENT: 5}


def test_a_removed_patient_leaves_no_id_conclusion_or_report(small, visited, tmp_path):
    small.add([picture(50), picture(51)], patient="QX-TYPO", date="2024-01-01")
    first, _ = small.frames(patient="QX-TYPO")
    small.reassign([first], patient="QX-REAL")
    small.undo(small.merge_patients("QX-TYPO", into="BN-02").id)
    small.merge_patients("QX-TYPO", into="QX-REAL")
    small.correct(first, region="throat")
    small.conclude("QX-REAL", "qx-conclusion")
    small.report("QX-REAL", sign=True, author="Lan")
    small.undo(small.reassign([visited["other"]], patient="QX-REAL").id)
    assert LibraryService.of(small).preview_removal([], "QX-REAL").reports == 1
    assert small.remove(small.frames(patient="QX-REAL")) == 2
    assert traces_left(tmp_path / "small", [b"qx-"]) == [] and problems(small) == []
    assert small._session.store.value("SELECT count(*) FROM report_pictures") == 0


def test_a_report_outlasts_one_of_its_frames_and_says_so(small, visited):
    signed = small.report(PATIENT, sign=True, author="Lan").html
    preview = LibraryService.of(small).preview_removal([visited["left"], visited["other"]], None)
    assert [(p.id, p.frames, p.whole) for p in preview.patients] == [(PATIENT, 1, False), ("BN-02", 1, True)]
    assert (preview.reports, preview.kept_reports) == (0, 1)
    assert f"signed report of patient {PATIENT} still shows" in small.remove([visited["left"]]).notes[0]
    assert small.report(PATIENT, version=1).html == signed


def test_no_removal_takes_the_report_of_a_patient_who_stays(small, visited):
    small.report("BN-02", sign=True, author="Lan")
    small.reassign([visited["other"]], patient="WRONG")
    assert "report of patient BN-02 still shows" in small.remove([visited["other"]]).notes[0]
    assert len(small.examinations("BN-02")[0].reports) == 1


def conclusions(library, patient):
    return [examination.conclusion for examination in library.examinations(patient)]


def test_examinations_that_become_one_keep_both_conclusions_and_both_reports(small, visited):
    for patient in (PATIENT, "BN-02"):
        small.conclude(patient, f"Of {patient}")
        small.report(patient, sign=True, author="Lan")
    merge = small.merge_patients("BN-02", into=PATIENT)
    assert conclusions(small, PATIENT)[0] == f"Of {PATIENT}\nOf BN-02"
    assert [small.report(name, version=1).signed.patient for name in (PATIENT, "bn-02")] == [PATIENT, "BN-02"]
    small.conclude(PATIENT, "Of both")
    assert conclusions(small, PATIENT)[0] == "Of both"
    small.undo(merge.id)
    assert (conclusions(small, PATIENT)[0], conclusions(small, "BN-02")) == ("Of both", ["Of BN-02"])


def test_moves_and_conclusions_can_be_undone_in_any_order(small, visited):
    small.conclude("BN-02", "Old")
    date = small.reassign([visited["other"]], date="2024-05-01")
    new = small.conclude("BN-02", "New")
    small.reassign([visited["other"]], patient="C")
    small.undo(date.id)
    assert conclusions(small, "C") == ["New"]
    small.undo(new.id)
    assert conclusions(small, "C") == ["Old"]


def test_a_conclusion_follows_a_corrected_table_and_goes_with_its_frames(small, lay, tmp_path):
    small.add(lay({"a.png": None, "b.png": None, "t.csv": "Path,Patient\na.png,P1\nb.png,P1"}))
    small.conclude("P1", "qx-conclusion")
    small.add(lay({"t.csv": "Path,Patient\na.png,P2\nb.png,P2"}))
    assert conclusions(small, "P2") == ["qx-conclusion"]
    small.remove(small.frames(patient="P2"))
    assert traces_left(tmp_path / "small", [b"qx-"]) == []


def test_a_removed_patients_conclusion_does_not_pass_to_a_frame_that_was_moved_away(small, visited):
    small.conclude(PATIENT, "Private", date="2024-01-31")
    small.reassign([visited["old-left"]], patient="C")
    LibraryService.of(small).remove_patient(PATIENT)
    assert conclusions(small, "C") == [""]


def test_an_emptied_examination_is_not_the_latest_and_takes_no_conclusion(small, visited):
    number = small.examinations("BN-02")[0].number
    small.report("BN-02", sign=True, author="Lan")
    small.reassign([visited["other"]], date="2020-01-01")
    assert "01 Jan 2020" in small.report("BN-02").html
    with pytest.raises(entrep.EntrepError, match="no frames any more"):
        LibraryService.of(small).visits.conclude(number, "From a stale page", None, "Lan")


def test_a_patient_who_has_only_a_report_is_listed_and_can_be_removed(small, visited, cli, tmp_path):
    small.report("BN-02", sign=True, author="Lan")
    small.reassign([visited["other"]], patient=PATIENT)
    assert [(patient.id, patient.frames) for patient in small.patients("02")] == [("BN-02", 0)]
    assert cli("library", "remove", tmp_path / "small", "--patient", "BN-02").status == 0
    assert small.patients("02") == [] and len(small) == 7


def test_an_upload_keeps_its_name(small):
    upload(LibraryService.of(small), {"Tai Trái 01.PNG": picture(1)}, patient="A", date="2024-01-31")
    [entry] = LibraryService.of(small).browse(0, 5).frames
    assert (entry.name, entry.date) == ("Tai Trái 01.PNG", "2024-01-31")


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_released_library_opens_with_its_frames_in_examinations(release, tmp_path):
    folder = shutil.copytree(TINY_MODEL.parents[1] / release / "library", tmp_path / "library")
    expected = {}
    with closing(sqlite3.connect(folder / "library.sqlite")) as db:
        for frame, text in db.execute("SELECT id, record FROM frames"):
            record = json.loads(text)
            expected.setdefault((record["group"], record.get("date")), set()).add(frame)
    with entrep.Library.open(folder) as library:
        laid_out = {
            (patient.id, e.date): {f.frame for r in e.regions for f in (r.frame, *r.others)}
            | {f.frame for f in e.unplaced}
            for patient in library.patients()
            for e in library.examinations(patient.id)
        }
        assert laid_out == expected and len(expected["TEST0001", "2024-01-31"]) == 2
        assert "31 Jan 2024" in library.report("TEST0001").html and library.check().problems == []
        assert {entry.name for entry in LibraryService.of(library).browse(0, 2).frames} == {"exam.mp4"}
