import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from entrep import EntrepError
from entrep.data.annotations import read_annotations
from entrep.data.formats import limits

READ_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
import openpyxl
from entrep import EntrepError
from entrep.data.annotations import read_annotations

cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for table in sys.argv[1:]:
    try:
        print([row.values for row in read_annotations(Path(table), False).rows])
    except EntrepError as error:
        print(error)
"""


def write_workbook(path, after_rows):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Path", "Patient", "Side", "Notes"])
    book.active.append(["a.png", "7"])
    book.save(content)
    with (
        zipfile.ZipFile(content) as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, True, 1) as target,
    ):
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", after_rows))
    return path


def excessive_tables(folder):
    merge = b'</sheetData><mergeCells><mergeCell ref="D1:Z1048576"/></mergeCells>'
    with (
        zipfile.ZipFile(folder / "big.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("t.csv", "w") as table,
    ):
        table.write(b"Path,Patient\n")
        for _ in range(200):
            table.write(b"a.png,7\n" * 125_000)
    return [
        write_workbook(folder / "merged.xlsx", merge),
        write_workbook(folder / "long.xlsx", b"<row><c><v>1</v></c></row>" * 3_000_000 + b"</sheetData>"),
        folder / "big.zip" / "t.csv",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="The cap is set from /proc.")
def test_small_files_that_unfold_hugely_are_answered_within_a_gibibyte(tmp_path):
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *excessive_tables(tmp_path)]
    merged, long, big = subprocess.check_output(command, text=True).splitlines()
    assert merged == "[{'group': '7', 'name': 'a.png'}]"
    assert "long.xlsx: has more than 500,000 rows" in long
    assert "t.csv: has more than 128 MiB" in big


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Path\n" + "a.png\n" * 500_001, "more than 500,000 rows"),
        ("Path\na.png" + "," * 10_000_001, "more than 10,000,000 cells"),
        ("Path\na.png" + "x" * 1_000_000, "a line of more than 1,000,000 characters"),
        ("Path,Description\na.png," + "x" * 10_001, "line 2: a cell has more than 10,000 characters"),
        ("Path,Description\na.png," + "x" * 200_000, "line 2: a cell has more than 10,000 characters"),
    ],
    ids=["rows", "cells", "line", "description", "huge-description"],
)
def test_a_table_past_a_limit_is_refused_with_that_limit(lay, content, message):
    with pytest.raises(EntrepError, match=message):
        read_annotations(lay({"t.csv": content}) / "t.csv", False)


def test_a_workbooks_cells_are_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 5)
    with pytest.raises(EntrepError, match="more than 5 cells"):
        read_annotations(write_workbook(tmp_path / "t.xlsx", b"</sheetData>"), False)
