import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from entrep.core.dates import date_in, date_in_cell, puts_month_first

FORMS = [
    "%Y-%m-%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%d.%m.%Y 14:05",
    "exam_%Y_%m_%d",
    "%Y:%m:%d 08:00:00",
    "%Y%m%d080000",
    "%d-%b-%Y",
    "%B %d, %Y",
    "ngày %d tháng %m năm %Y",
]


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 12, 31)), st.sampled_from(FORMS))
def test_every_usual_form_gives_the_same_day(day, form):
    assert date_in(day.strftime(form)) == day.isoformat()


@pytest.mark.parametrize("text", ["", "45322", "2024-02-30", "31/31/2024", "1202401310", "1/2/24"])
def test_what_is_no_date_gives_none(text):
    assert date_in(text) is None


def test_one_date_that_only_reads_month_first_decides_for_its_table():
    assert puts_month_first(["2/1/2024", "1/31/2024"]) and not puts_month_first(["2/1/2024", "31/1/2024"])
    assert date_in("2/1/2024", month_first=True) == "2024-02-01"


def test_a_spreadsheets_count_of_days_is_a_date_in_a_cell():
    assert date_in_cell("45322") == "2024-01-31"
