import random
import unicodedata
from datetime import date, timedelta

import pytest

from entrep.data.scrubber import Scrubber

PATIENTS = [
    "BN0501",
    "000123",
    "77",
    "24",
    "510",
    "1020",
    "A12",
    "Tài",
    "Thanh",
    "Thanh Bình",
    "HS-9912 Le Thi B",
]
FILES = [
    "visit/nguyen-van-a.png",
    "IMG_4471.JPG",
    "left-ear.png",
    "polyp_3.png",
    "100.png",
    "tympanolith.png",
]
SCRUBBER = Scrubber(PATIENTS, FILES, ["tympanolith"])
MONTHS = "January February March April May June July August September October November December"
DATE_FORMS = [
    *("{d} {mon} {Y}", "{month} {d}, {Y}", "{dd}-{mon}-{y}", "{dd}{mon}{Y}", "{month} {Y}", "{Y} {mon} {d}"),
    *("{d}/{m}/{y}", "{mm}/{dd}/{y}", "{dd}.{mm}.{Y}", "{dd} {mm} {Y}", "{Y}/{m}/{d}", "{y}-{mm}-{dd}"),
    *("{Y}{mm}{dd}", "{dd}{mm}{Y}", "{dd}{mm}{y}", "{Y}{mm}{dd}_101500", "{mm}/{Y}", "{d} {month}"),
    *("{Y}-{mm}-{dd}T10:15", "{Y}-{mm}-{dd}T10:15:00+07:00", "{dd}/{mm}/{Y} lúc 10h15"),
    *("ngày {d} tháng {m} năm {Y}", "ngay {dd} thang {mm} nam {Y}", "{d} thg {m}, {Y}", "tháng {m}/{Y}"),
]
CLINICAL = [
    *(
        "grade 2/4",
        "3 mm",
        "polyp 3 mm",
        "a 12 mm polyp",
        "10-20 mm",
        "pain 5/10",
        "loss of 123 dB",
        "510 Hz",
    ),
    *("10/10/20 dB", "lot 41235", "ratio 0.123", "1,510 cells", "T2N0M0", "grade 2 may recur", "since 2019"),
    *("patient 77 years old", "BN 24 tuổi", "left ear", "about 100", "tympanolith", "dây thanh bình thường"),
    *(
        "viêm tại tai trái",
        "3 tháng 1 lần",
        "ngày 2-3 lần",
        "amidan độ 3",
        "thủng 1/3 màng nhĩ",
        "at 3 o'clock",
    ),
]


@pytest.mark.parametrize(
    "written",
    [
        *("31 Jan 2024", "March 5, 1961", "ngày 31 tháng 1 năm 2024", "31/01/24", "20240131"),
        *("2024-01-31T10:15", "31st of January, 2024", "Jan. 31st", "5 may 1961", "31/01", "Sept 2023"),
        *("mùng 5 tháng Giêng", "31 tháng 1", "tháng mười hai năm 2023", "NGÀY 31 THÁNG 1 NĂM 2024"),
        *("2024年1月31日", "2024年1月"),
        unicodedata.normalize("NFD", "ngày 31 tháng 1 năm 2024"),
        *("BN0501", "bn 0501", "BN-05-01", "BN\u200b0501", "000 123", "123", "hs9912", "Tài", "Thanh Bình"),
        *("nguyen-van-a", "Nguyễn Văn A", "nguyen-van-a.png", "img 4471", "100.png"),
    ],
)
def test_a_date_or_an_identifier_is_removed_whole(written):
    assert SCRUBBER.scrub(f"Wax ({written}), left") == "Wax ([removed]), left"


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("patient 77, 77 crusts", "patient [removed], 77 crusts"),
        ("mã BN: 24", "mã BN: [removed]"),
        ("scope_BN0501_left", "scope_[removed]_left"),
        ("MRN000123", "MRN[removed]"),
        ("khám ngày 5/3", "khám ngày [removed]"),
        ("BN 123 ngày 31/1/2024", "BN [removed] ngày [removed]"),
        ("Thanh: liệt dây thanh", "[removed]: liệt dây thanh"),
    ],
)
def test_the_words_around_decide_what_is_doubtful(text, scrubbed):
    assert SCRUBBER.scrub(text) == scrubbed


def test_a_name_that_is_also_a_wording_goes_where_it_is_written_as_a_name():
    text = "Long uvula, seen with Long and Lan; u lan rộng"
    scrubbed = "Long uvula, seen with [removed] and [removed]; u lan rộng"
    assert Scrubber(["Long", "Lan"], []).scrub(text) == scrubbed


@pytest.mark.parametrize("text", CLINICAL)
def test_clinical_text_stays(text):
    assert SCRUBBER.scrub(text) == text


def test_among_100_000_patients_every_id_and_date_goes_and_nothing_else():
    rng = random.Random(0)
    patients = [f"{rng.choice(['BN', 'hs-', 'K.', ''])}{n}" for n in rng.sample(range(10**6, 10**8), 100_000)]
    scrubber = Scrubber([*patients, *PATIENTS], FILES, ["tympanolith"])

    def retyped_id():
        first, *rest = filter(str.isalnum, rng.choice(patients))
        typed = first + "".join(rng.choice(["", "", "", " ", "-", "_"]) + character for character in rest)
        return rng.choice([str.upper, str.lower])(typed)

    def written_date():
        day = date(1930, 1, 1) + timedelta(rng.randrange(36_000))
        month = MONTHS.split()[day.month - 1]
        parts = {"d": day.day, "m": day.month, "Y": day.year, "month": month, "mon": month[:3]}
        return rng.choice(DATE_FORMS).format(dd=f"{day:%d}", mm=f"{day:%m}", y=f"{day:%y}", **parts)

    for _ in range(1500):
        before, after = rng.sample(CLINICAL, 2)
        private = rng.choice([retyped_id, written_date])()
        assert (
            scrubber.scrub(f"{before}; see {private} for {after}") == f"{before}; see [removed] for {after}"
        )
