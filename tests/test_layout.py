"""Rules of the layout that import-linter cannot hold."""

import re
from collections import Counter
from pathlib import Path

import entrep

SOURCE = Path(entrep.__file__).parent


def test_no_two_classes_share_a_name():
    texts = (path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    names = Counter(name for text in texts for name in re.findall(r"^class (\w+)", text, re.MULTILINE))
    assert [name for name, count in names.items() if count > 1] == []


def test_all_of_a_librarys_sql_is_in_storage():
    sql = re.compile(r'"(SELECT|INSERT|UPDATE|DELETE|PRAGMA|CREATE) ')
    files = [path for path in (SOURCE / "library").rglob("*.py") if sql.search(path.read_text("utf-8"))]
    assert {path.parent.name for path in files} == {"storage"}
