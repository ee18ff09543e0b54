"""Every column, sheet and cell of a table is read as it is shown, or named with a cause."""

import io
import re
import zipfile

import openpyxl
import pytest
from tiny_model import TINY_MODEL

from entrep import EntrepError, Library, read_dataset
from entrep.core.spreadsheets import csv_bytes, xlsx_bytes
from entrep.data.annotations import read_annotations
from entrep.data.formats.workbook import shown_number
from entrep.data.tables import FIELDS


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, *replacements):
    """Replacements in the sheet's XML make what other programs write."""
    original, changed = io.BytesIO(), io.BytesIO()
    book.save(original)
    with zipfile.ZipFile(original) as source, zipfile.ZipFile(changed, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            for pattern, replacement in replacements if "worksheets/" in name else ():
                content = re.sub(pattern, replacement, content)
            target.writestr(name, content)
    return changed.getvalue()


@pytest.fixture
def read(lay):
    def annotations(name, content, columns=None, required=True):
        return read_annotations(lay({name: content}) / name, required, columns)

    return annotations


def values(annotations):
    return [row.values for row in annotations.rows]


@pytest.mark.parametrize("headings", ["Photo,Site,Diagnosis,MRN", "Hình ảnh,Vị trí,Chẩn đoán,Mã BN"])
def test_a_clinics_usual_headings_are_read(read, headings):
    table = read("t.csv", f"{headings}\na.png,ear-left,wax,007\n")
    assert values(table) == [{"name": "a.png", "region": "ear-left", "description": "wax", "group": "007"}]
    assert table.notes == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "Path,Doctor,Empty\na.png,Lan,\n"),
        ("t.json", [{"Path": "a.png", "Doctor": "Lan", "Empty": None}]),
        ("t.xlsx", saved(workbook(["Path", "Doctor", "Empty"], ["a.png", "Lan"]))),
    ],
    ids=["csv", "json", "xlsx"],
)
def test_an_unread_column_is_named_with_the_headings_that_are_read(read, name, content):
    table = read(name, content)
    [note] = table.notes
    assert table.unread_columns == ["Doctor"]
    assert name in note and '"Doctor"' in note and ", ".join(FIELDS) in note and "Lan" not in note


def test_a_patients_id_is_preferred_to_their_name_and_the_name_is_said_to_be_unread(read):
    table = read("t.csv", "Path,Bệnh nhân,Mã BN,\na.png,An,7,stray\n")
    assert values(table) == [{"name": "a.png", "group": "7"}]
    assert '"Bệnh nhân" was not read, since "Mã BN"' in table.notes[0]
    assert "column 4" in table.notes[1]


def test_mapped_columns_come_before_the_usual_ones(lay, capsys):
    root = lay({"a.png": None, "t.csv": "Shot;Số hồ sơ;Patient;Site\na.png;7;An;Hanoi\n"})
    columns = {"shot": "Path", "SỐ HỒ SƠ": "patient", "Site": "ignore"}
    [record] = read_dataset(root, columns=columns).records
    assert (record.group, record.region) == ("7", None)
    printed = capsys.readouterr().err
    assert '"Patient" was not read' in printed and '"Site"' not in printed


def test_each_offered_field_can_be_mapped_to(read):
    columns = {f"c{number}": field for number, field in enumerate(FIELDS)}
    [row] = values(read("t.csv", f"{','.join(columns)}\n{','.join('x' * len(FIELDS))}\n", columns))
    assert len(row) == len(FIELDS)


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"A": "Patent"}, '"Patent" is not a field'), ({"A": "Side", "B": "Side"}, "mapped to the same field")],
)
def test_a_mapping_that_cannot_be_followed_is_refused(read, columns, message):
    with pytest.raises(EntrepError, match=message):
        read("t.csv", "Path,A,B\na.png,1,2\n", columns)


def test_a_table_without_a_known_heading_for_its_files_gives_its_headings(read):
    with pytest.raises(EntrepError, match='Its headings are "Shot", "Who"') as refusal:
        read("t.csv", "Shot;Who\na.png;7\n", required=False)
    assert refusal.value.unread_columns == ["Shot", "Who"]
    table = read("t.xlsx", saved(workbook(["Shot", "Who"], ["a.png", 7])), required=False)
    assert (table.rows, table.unread_columns) == ([], ["Shot", "Who"])


def test_unread_sheets_are_named(read):
    book = workbook(["Path"], ["a.png"])
    book.create_sheet("Costs").append(["Price"])
    book.create_sheet("Old").sheet_state = "hidden"
    book.create_sheet("Blank")
    costs, old = read("t.xlsx", saved(book)).notes
    assert 'sheet "Costs": was not read' in costs and 'sheet "Old": was not read, since it is hidden' in old


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ("000000", "000123"),
        ("00", "123"),
        ('"BN"0000', "BN0123"),
        (r"\B\N#", "BN123"),
        ("000\\-00", "001-23"),
        ("00000_);[Red](00000)", "00123"),
        ("[$-409]0000", "0123"),
        ("#,##0.00", "123"),
        ("0%", "123"),
        ("General", "123"),
    ],
)
def test_a_whole_number_is_shown_in_its_format(number_format, shown):
    assert shown_number(123, number_format) == shown


def test_removing_a_padded_id_takes_the_frames_of_a_workbook_too(lay, tmp_path):
    book = workbook(["Path", "Patient"], ["a.png", 123])
    book.active["B2"].number_format = "000000"
    root = lay({"a.png": None, "b.png": None, "t.xlsx": saved(book), "t.csv": "Path,Patient\nb.png,000123"})
    with Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.add(root)
        assert library.remove(library.frames(patient="000123")) == 2
        assert len(library) == 0


@pytest.mark.parametrize("stored", [b"<v/>", b"", b"<v>0</v>"])
def test_formulas_without_results_are_named(read, stored):
    book = workbook(["Path", "Patient"], ["a.png", '="P"&1'], ["b.png", "P2"], ["c.png", '="P"&3'])
    table = read("t.xlsx", saved(book, (rb"<v ?/>|<v></v>", stored)))
    assert [row.get("group") for row in values(table)] == [None, "P2", None]
    [note] = table.notes
    assert '"Patient" was not read in row 2, row 4' in note and "Open the workbook" in note


@pytest.mark.parametrize(("result", "group"), [(b"P1", "P1"), (b"", None)])
def test_a_formulas_stored_result_is_read_even_if_blank(read, result, group):
    book = workbook(["Path", "Patient"], ["a.png", "=C2"])
    cell = b'<c r="B2" t="str"><f>C2</f><v>%s</v></c>' % result
    table = read("t.xlsx", saved(book, (rb'<c r="B2".*?</c>', cell)))
    assert (values(table)[0].get("group"), table.notes) == (group, [])


@pytest.mark.parametrize("cell", ["#REF!", "1.23457E+11"])
def test_a_spoilt_id_does_not_make_two_people_one_patient(read, cell):
    table = read("t.csv", f"Path,Patient\na.png,{cell}\nb.png,{cell}\n")
    assert values(table) == [{"name": "a.png"}, {"name": "b.png"}]
    assert "line 2, line 3" in table.notes[0]


def test_a_heading_that_is_merged_downwards_is_no_value(read):
    book = workbook(["Path", "Patient"], ["a.png"])
    book.active.merge_cells("B1:B2")
    assert values(read("t.xlsx", saved(book))) == [{"name": "a.png"}]


LOCAL, UPLOADED = "/data/local-files/?d=tai%20tr%C3%A1i.png", "/data/upload/3/8a3b2c1d-b.png"


def task(image, *choices):
    def answer(*chosen):
        return {"result": [{"from_name": "choice", "type": "choices", "value": {"choices": chosen}}]}

    annotations = [answer(*choices), answer("throat") | {"was_cancelled": True}]
    return {"id": 1, "data": {"image": image}, "annotations": annotations, "predictions": [answer("vc-open")]}


@pytest.mark.parametrize("uploaded", ["b.png", "8a3b2c1d-b.png"])
@pytest.mark.parametrize(
    "export",
    [
        {"export.csv": f"image,id,choice,annotator\n{LOCAL},1,ear-left,1\n{UPLOADED},2,ear-right,1\n"},
        {"export.json": [{"image": LOCAL, "choice": "ear-left"}, {"image": UPLOADED, "choice": "ear-right"}]},
        {"export.json": [task(LOCAL, "ear-left"), task(UPLOADED, "ear-right")]},
    ],
    ids=["csv", "json-min", "json"],
)
def test_label_studios_exports_give_their_classes(lay, export, uploaded):
    records = read_dataset(lay({"tai trái.png": None, uploaded: None} | export)).records
    assert {r.name: r.region for r in records} == {"tai trái.png": "ear-left", uploaded: "ear-right"}


@pytest.mark.parametrize(
    ("name", "content"),
    [("t.json", [task(LOCAL, "a", "b")]), ("t.csv", 'image,choice\na.png,"{""choices"":[""a"",""b""]}"')],
)
def test_several_choices_do_not_become_one_class(read, name, content):
    with pytest.raises(EntrepError, match="expected text, found a list"):
        read(name, content)


@pytest.mark.parametrize("code", [0x00, 0x0B, 0xD800, 0xDCFF, 0xFFFE, 0xFFFF])
def test_a_character_that_xml_cannot_hold_does_not_fail_an_export(code):
    rows = [{"Text": f"a{chr(code)}b"}]
    assert openpyxl.load_workbook(io.BytesIO(xlsx_bytes(["Text"], rows))).active["A2"].value == "a\ufffdb"
    assert csv_bytes(["Text"], rows).decode("utf-8-sig").endswith("b\n")
