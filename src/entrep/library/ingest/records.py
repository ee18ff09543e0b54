"""Take what tables and folder names say about files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from entrep.core.dates import date_in, date_in_cell, puts_month_first
from entrep.core.errors import EntrepError, suggest
from entrep.core.names import label_key, name_key, normalize_text
from entrep.data.annotations import Annotations
from entrep.data.layout import date_in_name, group_in_name, is_generic_folder
from entrep.data.read import TYPE_WORDS
from entrep.data.tables import Row
from entrep.library.regions import RegionNames
from entrep.library.storage.store import Facts

_SIDES = {
    **dict.fromkeys(("left", "l", "lt", "trái", "bêntrái", "trai", "t", "(t)"), "left"),
    **dict.fromkeys(("right", "r", "rt", "phải", "bênphải", "phai", "p", "(p)"), "right"),
    **dict.fromkeys(("both", "b", "bilateral", "u", "haibên", "2bên"), ""),
}
_VISIT = re.compile(
    r"(before|after|pre|post|preop|postop|visit|exam|follow|followup|baseline|day|week|month|left|right"
    r"|trước|truoc|sau mổ|sau mo|sau phẫu|sau phau|sau điều|sau dieu|lần|khám|tái khám|tai kham)(?![^\W\d_])"
)


@dataclass(frozen=True)
class Line:
    """What a table says about the file that it calls `name`."""

    where: str
    name: str
    split: str | None
    facts: Facts


def _value(field: str, text: str, regions: RegionNames, month_first: bool, where: str) -> str:
    if field == "region":
        return regions.canonical(text) or regions.labels.resolve(text, where)
    if field == "date":
        if not (date := date_in_cell(text, month_first)):
            raise EntrepError(f'{where}: "{text[:40]}" is not a date. Write it like 2024-01-31.')
        return date
    if words := {"type": TYPE_WORDS, "side": _SIDES}.get(field):
        if label_key(text) not in words:
            advice = suggest(text, filter(None, dict.fromkeys(words.values())))
            raise EntrepError(f'{where}: "{text[:40]}" is not a {field}. {advice}')
        return words[label_key(text)]
    return text


def _line(row: Row, regions: RegionNames, month_first: bool, faults: list[str]) -> Line:
    facts = {}
    for field in sorted(row.values.keys() - {"name", "split"}):
        try:
            if value := _value(field, row.values[field], regions, month_first, row.where):
                facts[field] = value
        except EntrepError as error:
            faults.append(str(error))
    return Line(row.where, row.values["name"], row.values.get("split"), facts)


def read_lines(
    annotations: Annotations, regions: RegionNames, faults: list[str], notes: list[str]
) -> list[Line]:
    """A cell that cannot be read is added to `faults`, and the rest of its row is kept."""
    rows = annotations.rows
    faults += [f"{row.where}: names no file" for row in rows if "name" not in row.values]
    dates = [row.values["date"] for row in rows if "date" in row.values]
    month_first = puts_month_first(dates)
    both_ways = [(date_in(text), date_in(text, True)) for text in dates]
    if all(all(pair) for pair in both_ways) and any(first != second for first, second in both_ways):
        notes.append("its dates could have the day or the month first. They were read day first.")
    return [_line(row, regions, month_first, faults) for row in rows if "name" in row.values]


def join(facts: Facts, line: Line, faults: list[str]) -> None:
    """Merge a line into its file's facts. In a conflict the first value is kept."""
    for field, value in line.facts.items():
        if name_key(first := facts.setdefault(field, value)) != name_key(value):
            faults.append(f'{line.where}: gives the {field} "{value}", but another line gives "{first}"')


def folder_facts(folders: Sequence[str], regions: RegionNames, patient_folders: bool) -> Facts:
    """An archive's folders are dates, visits and much else, so one is a patient only beside a class's."""
    facts, others = {}, []
    for folder in folders:
        if region := regions.canonical(folder):
            facts["region"] = region
        elif label_key(folder) in TYPE_WORDS:
            facts["type"] = TYPE_WORDS[label_key(folder)]
        elif not is_generic_folder(folder):
            if date := date_in(folder):
                facts["date"] = date
            if not date or any(map(str.isalpha, folder)):
                others.append(normalize_text(folder))
    if others and (patient_folders or (len(others) == 1 and "region" in facts)):
        facts["group"] = others[0]
    return facts


def names_a_visit(folder: str) -> bool:
    """Is this a name such as "before surgery" or "visit 2", which many patients' folders may hold?"""
    return bool(_VISIT.match(name_key(folder)))


def name_facts(file: Path) -> Facts:
    facts = {"group": group_in_name(file), "date": date_in_name(file)}
    return {field: normalize_text(value) for field, value in facts.items() if value}
