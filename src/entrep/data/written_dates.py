"""Find dates in free text. A year alone is no date, as in HIPAA's Safe Harbor rule."""

import re

_DAY, _MONTH, _YEAR = r"(?:3[01]|[12]\d|0?[1-9])", r"(?:1[0-2]|0?[1-9])", r"(?:19|20)\d\d"
_DD, _MM = r"(?:3[01]|[12]\d|0[1-9])", r"(?:1[0-2]|0[1-9])"
_MARK = r"[-./_\\\u2010-\u2015]"
_GAP = rf"(?:{_MARK}|[\s,]){{0,3}}"
_APART = rf"(?:\s?{_MARK}\s?|\s)"
_START = r"(?<![^\W\d_])"
_END = r"(?![^\W\d_])"

_ORDINAL = rf"{_DAY}(?:st|nd|rd|th)"
_ANY_DAY = rf"(?:{_ORDINAL}|{_DAY})(?!\d)"
_BUT_MAY = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    "|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_NAME = rf"{_START}(?:{_BUT_MAY}|may){_END}"
# "Grade 2 may recur" holds no date.
_SURE_NAME = rf"{_START}(?:{_BUT_MAY}|(?-i:May|MAY)){_END}"
_OF = rf"(?:\sof\s|{_GAP})"

_NGAY, _NAM = rf"{_START}(?:ng[àa]y|m[ùuồo]ng)\s?", r"n[ăa]m\s?"
_MONTH_WORDS = (
    r"m[ưu][ờo]i(?:\s(?:m[ộo]t|hai))?|gi[êe]ng|m[ộo]t|hai|ba|t[ưu]|b[ốo]n|n[ăa]m|s[áa]u|b[ảaẩ]y|t[áa]m"
    r"|ch[íi]n|ch[ạa]p"
)
_THANG = rf"{_START}(?:th[áa]ng|thg|th)\.?\s?(?:{_MONTH}(?!\d)|(?:{_MONTH_WORDS}){_END})"
_VIETNAMESE_YEAR = rf"(?:{_GAP}(?:{_NAM})?{_YEAR}|{_GAP}{_NAM}\d\d|/\d\d)"
# "Ngày 2/3 viên" and "3 tháng 1 lần" are doses.
_NO_DOSE = r"(?!\d|\s?(?:l[ầa]n|vi[êe]n|gi[ọo]t)\b)"

# Of two forms that start at one place, the longer comes first.
_FORMS = (
    rf"(?:{_NGAY})?{_DAY}{_GAP}{_THANG}{_VIETNAMESE_YEAR}",
    rf"{_NGAY}{_DAY}{_GAP}{_THANG}{_NO_DOSE}",
    rf"{_THANG}{_VIETNAMESE_YEAR}",
    rf"{_DAY}\s{_THANG}{_NO_DOSE}(?!\s?(?:ng[àa]y|tu[ầa]n))",
    rf"{_YEAR}\s?年\s?{_MONTH}\s?月(?:\s?{_DAY}\s?日)?",
    rf"{_YEAR}{_GAP}{_NAME}{_GAP}{_ANY_DAY}",
    rf"{_ANY_DAY}{_OF}{_NAME}{_GAP}(?:{_YEAR}|'?\d\d(?!:))",
    rf"{_NAME}{_GAP}(?:the\s)?{_ANY_DAY}(?:{_GAP}{_YEAR}|(?:,\s?|\s(?=')|{_MARK})'?\d\d(?!:))",
    rf"{_NAME}{_OF}(?:{_YEAR}|'\d\d)",
    rf"{_ORDINAL}{_OF}{_NAME}|{_NAME}{_GAP}(?:the\s)?{_ORDINAL}",
    rf"{_DAY}{_OF}{_SURE_NAME}|{_SURE_NAME}{_GAP}{_DAY}",
    rf"{_YEAR}{_APART}{_MONTH}{_APART}{_DAY}",
    rf"{_DAY}{_APART}{_DAY}{_APART}{_YEAR}",
    rf"\d{{4}}{_MARK}\d\d?{_MARK}\d\d?|\d\d?{_MARK}\d\d?{_MARK}\d{{4}}",
    rf"(?:{_DAY}(?P<a>{_MARK}){_MONTH}(?P=a)|{_MONTH}(?P<b>{_MARK}){_DAY}(?P=b))\d\d",
    rf"\d\d(?P<c>{_MARK}){_MM}(?P=c){_DD}",
    rf"{_YEAR}{_MM}{_DD}(?:[T_ -]?\d{{4}}(?:\d\d(?:\.\d+)?)?Z?)?",
    rf"(?:{_DD}{_MM}|{_MM}{_DD})(?:{_YEAR}|\d\d)|\d\d{_MM}{_DD}",
    rf"{_MONTH}[-/]{_YEAR}|{_MM}\.{_YEAR}|{_YEAR}[-/]{_MM}",
    # Two bare numbers are a grade or a score, unless a zero or a word shows them to be a date.
    rf"{_DD}/0[1-9]|0[1-9]/{_DD}",
    rf"(?:(?<=ng[àa]y\s)|(?<=\bon\s)|(?<=\bdated\s)|(?<=\bdob\s)){_DAY}/{_DAY}{_NO_DOSE}",
)
_TIME = (
    r"(?:T|,?\s(?:at\s|l[úu]c\s)?)\d\d?[:h]\d\d(?::\d\d(?:\.\d+)?)?(?:\s?[ap]m\b)?(?:Z|[+-]\d\d:?\d\d)?(?!\d)"
)
DATE = re.compile(rf"(?<!\d)(?:{'|'.join(_FORMS)})(?!\d)(?:{_TIME})?", re.IGNORECASE)
