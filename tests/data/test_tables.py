import csv
import io
import unicodedata
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrep import read_dataset
from entrep.core.names import normalize_text
from entrep.data.formats.delimited import csv_table, one_column
from entrep.data.tables import Headings

ROWS = [
    ["Path", "Classification", "Type", "Description", "DescriptionEN", "Group"],
    ["a.png", "ear-left", "abnormal", "viêm tai giữa", 'otitis, "wet"; see note', "7"],
    ["b.png", "vc-open", "", "dây thanh mở", "cords open", "7"],
]
EXPECTED = [
    ("a.png", "ear-left", "abnormal", "viêm tai giữa", 'otitis, "wet"; see note', "7"),
    ("b.png", "vc-open", None, "dây thanh mở", "cords open", "7"),
]
words = st.text('abcđế ,;"\t\n|', min_size=1, max_size=12).filter(normalize_text)


def as_csv(rows, **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows(rows)
    return buffer.getvalue()


def fields(root):
    return [
        (r.name, r.region, r.type, r.description, r.description_en, r.group)
        for r in read_dataset(root).records
    ]


@pytest.mark.parametrize(
    "content",
    [
        as_csv(ROWS).encode(),
        (as_csv(ROWS, delimiter=";") + ";;;;;\r\n").encode("utf-8-sig"),
        ("sep=;\n" + as_csv(ROWS, delimiter=";")).encode(),
        as_csv(ROWS, delimiter="\t").encode("utf-16"),
        as_csv(ROWS, delimiter="\t").encode("utf-16-le"),
        as_csv(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
        unicodedata.normalize("NFD", as_csv([[f"{h.upper()} " for h in ROWS[0]], *ROWS[1:]])).encode(),
        as_csv([["Frames, January"], [], *ROWS[:2], [], ROWS[0], ROWS[2], ["Total: 2"]]).encode(),
    ],
    ids=["plain", "semicolons", "sep", "utf-16", "no-mark", "quoted", "decomposed", "title"],
)
def test_a_csv_file_reads_the_same_however_it_was_saved(lay, content):
    assert fields(lay({"imgs/a.png": None, "imgs/b.png": None, "table.csv": content})) == EXPECTED


def test_a_workbook_with_a_cover_a_title_and_merged_cells_is_read(lay):
    root = lay({"a.png": None, "b.png": None})
    book = openpyxl.Workbook()
    book.active.append(["About this file"])
    sheet = book.create_sheet("Frames")
    for row in [["Frames"], [], ROWS[0], [*ROWS[1][:-1], 7.0], ROWS[2][:-1]]:
        sheet.append(row)
    sheet.merge_cells("F4:F5")
    book.save(root / "table.xlsx")
    assert fields(root) == fields(root / "table.xlsx") == EXPECTED


@given(st.lists(words, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_description_survives_a_csv_file(texts, delimiter):
    table = [["Path", "Description"], *([f"{n}.png", text] for n, text in enumerate(texts))]
    rows = csv_table(as_csv(table, delimiter=delimiter, lineterminator="\n"), Path("t.csv"), Headings()).rows
    assert [row.values["description"] for row in rows] == [normalize_text(text) for text in texts]


@given(st.lists(words, max_size=5))
def test_any_query_survives_a_quoted_column(texts):
    content = as_csv([[text] for text in texts], quoting=csv.QUOTE_ALL, lineterminator="\n")
    assert one_column(content, Path("t2i.csv")) == [text.strip() for text in texts]


def test_a_list_that_went_through_a_spreadsheet_keeps_its_queries():
    assert one_column('sep=,\n"red"," swollen"\n"wax",""\npus,,\n', Path("t2i.csv")) == [
        "red, swollen",
        "wax",
        "pus",
    ]
