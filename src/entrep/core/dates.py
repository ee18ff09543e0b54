"""Read dates as tables and folder names write them. They are kept as YYYY-MM-DD."""

import re
from collections.abc import Iterable
from datetime import date, timedelta

from entrep.core.errors import EntrepError

DateLike = str | date

_YEAR_FIRST = re.compile(r"(?<!\d)((?:19|20)\d\d)(?:([-./_:])(\d\d?)\2(\d\d?)|(\d\d)(\d\d)(?:\d{6})?)(?!\d)")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?)([-./])(\d\d?)\2((?:19|20)\d\d)(?!\d)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_IN_WORDS = (
    rf"(?<!\d)(?P<day>\d\d?)[ -]{_MONTH},?[ -](?P<year>\d{{4}})",
    rf"\b{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}})",
    r"(?<!\d)(?P<day>\d\d?) (?:tháng|thg) (?P<month>\d\d?),? (?:năm )?(?P<year>\d{4})",
)
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def iso_date(year: int, month: int, day: int) -> str | None:
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None


def puts_month_first(texts: Iterable[str]) -> bool:
    """Is one of these dates possible only as month, day and year?"""
    return any(int(match[3]) > 12 >= int(match[1]) for match in filter(None, map(_YEAR_LAST.search, texts)))


def date_in(text: str, month_first: bool = False) -> str | None:
    """Return the first date in the text. Where the year comes last, the day usually comes first."""
    if match := _YEAR_FIRST.search(text):
        return iso_date(int(match[1]), int(match[3] or match[5]), int(match[4] or match[6]))
    if match := _YEAR_LAST.search(text):
        first, second = int(match[1]), int(match[3])
        return iso_date(int(match[4]), *((first, second) if month_first else (second, first)))
    for match in filter(None, (re.search(form, text.lower()) for form in _IN_WORDS)):
        month = int(match["month"]) if match["month"].isdecimal() else _MONTHS.index(match["month"]) + 1
        return iso_date(int(match["year"]), month, int(match["day"]))
    return None


def date_in_cell(text: str, month_first: bool = False) -> str | None:
    """Like `date_in`, but also read a spreadsheet's serial date, as in a cell that lost its format."""
    if serial := re.fullmatch(r"([2-6]\d{4})(?:[.,]\d+)?", text):
        return (_SPREADSHEET_EPOCH + timedelta(int(serial[1]))).isoformat()
    return date_in(text, month_first)


def read_date(value: DateLike) -> str:
    """Read a date that a person gave."""
    if not (day := date_in(text := str(value))):
        raise EntrepError(f'"{text[:40]}" is not a date. Write it like 2024-01-31.')
    return day
