"""Export, removal, checks and backups."""

import csv
import io
import json
import zipfile

import openpyxl
import pytest
from media import PATIENT_ID, write_dicom
from PIL import Image

import entrep
from entrep import EntrepError, Library

HOSTILE = "=1+1 <script>alert(1)</script> ráy tai"


@pytest.fixture
def clinic(library, examples, frames, lay):
    table = "Path,Class,Description,DescriptionEN,Patient,Date\n"
    table += f"nguyen-van-a.png,ear,{HOSTILE},BN77 seen 31/01/2024,BN77,2024-01-31"
    root = lay({"nguyen-van-a.png": frames[0].read_bytes(), "t.csv": table})
    for region in ("ear-left", "throat"):
        write_dicom(root / f"{region}.dcm", [Image.open(examples[region])])
    library.add(root)
    return library


def everything_in(path):
    if not zipfile.is_zipfile(path):
        return path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        return b"".join(name.encode() + archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize("name", ["a.zip", "a.csv", "a.xlsx"])
def test_an_export_names_no_patient_file_or_date(clinic, tmp_path, name):
    assert clinic.export(clinic.frames(), tmp_path / name).frames == 3
    content = everything_in(tmp_path / name)
    secrets = ("Placeholder", PATIENT_ID, "nguyen", "BN77", "2024-01-31", "31/01/2024", ".dcm")
    assert [word for word in secrets if word.encode() in content] == []


def test_an_exported_dataset_reads_back_with_its_groups(clinic, tmp_path):
    clinic.export(clinic.frames(), tmp_path / "a.zip")
    records = entrep.read_dataset(tmp_path / "a.zip").records
    assert len(records) == 3 and len({record.group for record in records}) == 2
    assert [(r.region, r.description, r.description_en) for r in records if r.region] == [
        ("ear", HOSTILE, "[removed] seen [removed]")
    ]


def test_a_description_stays_text_in_a_spreadsheet(clinic, tmp_path):
    for name in ("a.csv", "a.xlsx"):
        clinic.export(clinic.frames(patient="BN77"), tmp_path / name)
    [row] = csv.DictReader(io.StringIO((tmp_path / "a.csv").read_text("utf-8-sig")))
    assert (row["Description"], row["ClassificationSource"]) == (f"'{HOSTILE}", "table")
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["D2"]
    assert (cell.value, cell.data_type) == (HOSTILE, "s")


def test_a_removed_patient_leaves_no_trace_and_does_not_come_back(clinic, frames, tmp_path):
    store, [frame] = clinic._session.store, clinic.frames(patient="BN77")
    clinic.correct(frame, description_en="a private remark")
    [blobs] = store.rows(
        "SELECT jpeg, features, image FROM thumbnails NATURAL JOIN features NATURAL JOIN vectors"
        " WHERE frame = ?",
        frame,
    )
    traces = [b"BN77", b"nguyen", b"private remark", *(blob[700:732] for blob in blobs)]

    def left():
        content = b"".join(path.read_bytes() for path in store.folder.glob("library.sq*"))
        return [trace for trace in traces if trace in content]

    assert len(left()) >= 5
    assert clinic.remove([frame]) == 1 and left() == []
    assert len(clinic.similar(frames[1])) == 2 and clinic.check().problems == []
    assert clinic.add(tmp_path / "data").removed == 1 and left() == []
    assert clinic.add(tmp_path / "data", restore=True).added == 1


@pytest.mark.parametrize(
    ("damage", "problem"),
    [
        ("DELETE FROM thumbnails WHERE frame = 1", "1 frames have no thumbnails"),
        (
            "UPDATE vectors SET image = zeroblob(length(image)) WHERE frame = 1",
            "1 frames have vectors that do not",
        ),
        ("UPDATE frames SET record = '{}' WHERE id = 1", "1 frames have a record that does not"),
    ],
)
def test_check_finds_damage_and_rebuild_mends_it(clinic, cli, tmp_path, damage, problem):
    clinic._session.store.run(damage)
    done = cli("library", "check", tmp_path / "library")
    assert done.status == 1 and problem in done.out
    assert cli("library", "rebuild", tmp_path / "library").status == 0
    assert "The library is sound." in cli("library", "check", tmp_path / "library").out


def test_a_backup_is_a_library_of_its_own(clinic, cli, frames, tmp_path):
    clinic.correct(1, region="throat")
    assert cli("library", "backup", tmp_path / "library", tmp_path / "copy").status == 0
    expected = clinic.similar(frames[1])
    assert json.loads(
        cli("library", "remove", tmp_path / "library", "--patient", PATIENT_ID, "--json").out
    ) == {"removed": 2}
    with Library.open(tmp_path / "copy") as copy:
        assert copy.similar(frames[1]) == expected and copy.check().problems == []
    with pytest.raises(EntrepError, match="already holds other files"):
        clinic.backup(tmp_path / "data")


def test_the_commands_export_by_filter_and_learn(filled, cli, tmp_path):
    folder = filled._session.store.folder
    done = cli("library", "export", folder, "--region", "throat", "--out", tmp_path / "a.csv")
    assert done.out == "Frames exported: 4\n" and "Text inside it is not" in done.err
    assert "Nothing has changed" in cli("library", "learn", folder).out
