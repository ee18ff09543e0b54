"""Numbers in a report: grades, which mean something, and sizes and times, which do not."""

import re

_LEVEL = r"(?:[0-4]|IV|I{1,3})"
_RANGE = rf"(?:{_LEVEL}\+?\ ?(?:[-–]|to)\ ?)?"
_SCALE = r"""(?:grade|gr\.?|g(?=\d)|stage|size|class|score|độ|do|đô|đo|gđ|giai\ [đd]o[ạa]n
    |brodsky|friedman|sad[eé]|tos|meltzer|parikh|(?<=mallampati)\ )"""
# In "do 2 ben", "do" is "red" and "2 ben" is "both sides".
_COUNTED = r"""(?!\ ?(?:b[êe]n|tai|d[âa]y|h[ốo]c|m[ũu]i|amidan|tr[ụu]|s[ụu]n|cu[ốo]n|khe)\b
    (?!\ (?:tr[áa]i|ph[ảa]i|[tp])\b))"""
_AMOUNT = r"\d{1,4}(?:[.,]\d{1,2})?"
_UNIT = r"""(?:[mc]m|ly|o['’]?clock|h|gi[ờo]|(?:day(?!\ thanh)|week|wk|month|mo|year|yr)s?(?:[\ -]old)?|yo|y/o
    |ng[àa]y|tu[ầa]n|th[áa]ng|n[ăa]m|tu[ổo]i|l[ầa]n)"""
# In "tái khám sau 2 tuần", "sau" is "after". In "1/3 sau 2 tuần nay" it is "posterior".
_AFTER = r"""(?:(?<!\w\ )|(?<=kh[áa]m\ )|(?<=l[ạa]i\ )|(?<=h[ẹe]n\ ))
    sau\ (?=[\d\ –-]{1,9}(?:ng[àa]y|tu[ầa]n|th[áa]ng|n[ăa]m)\b)"""
_PART = r"""(?!\ (?:tr[ưu][ớo]c|gi[ữu]a|sau|ngo[àa]i|trong|tr[êe]n|d[ưu][ớo]i
    |anterior|middle|posterior)\b)"""

GRADE = rf"""(?:
    (?:{_SCALE}(?:\ |(?=\d)|(?-i:(?<=[a-zộ])(?=I[IV]*\b)))){{1,2}}{_RANGE}
    (?P<level>[0134]|IV|I{{1,3}}|2(?:{_COUNTED}|(?<=ộ\ 2)))(?:\+|/(?:4|IV))?(?![\w/%]|\.\d)
  | {_RANGE}(?P<pluses>[0-4])\+(?!\w) | \+(?P<signed>[1-4])(?![\w/%])
  | (?P<roman>(?-i:IV|III?|(?<=\w\ )I(?!\ [a-z']{{2}})))(?![\w'’])
  | (?<=[a-z]{{3}}\ )(?P<score>[0-4])(?=[,;]|\.(?!\d)|$|\ (?:on|left|right|bilaterally)\b)(?!,\d)
  | (?P<signs>\+{{2,4}})
  | [<>~]?\ ?(?:\d{{1,3}}\ ?[-–]\ ?)?(?P<percent>\d{{1,3}})\ ?(?:%|percent\b)
  | (?<!anterior\ )(?<!posterior\ )(?<!middle\ )(?P<above>[1-3])/(?P<below>[2-4])(?![\w/]){_PART}
)"""
MEASURE = rf"""(?:
    (?:c[áa]ch\ [đd][âa]y\ |{_AFTER})?(?:{_AMOUNT}\ ?(?:[mc]m)?\ ?[-–x×]\ ?){{0,2}}
    {_AMOUNT}[\ -]?{_UNIT}(?:\ (?:ago|tr[ưu][ớo]c|nay))?
  | (?:type|t[uy][ýy]?p|t[íi]p)\ (?:{_LEVEL}|[abc]) | (?:19|20)\d\d
  | (?-i:[cp]?T[1-4][ab]?(?:\ ?N[0-3][abc]?)?(?:\ ?M[01x])?)
  | (?:day|week|pod|ng[àa]y(?:\ th[ứu])?|tu[ầa]n\ th[ứu])\ ?\d{{1,2}}
)(?!\w)"""

_ROMAN = {"I": "1", "II": "2", "III": "3", "IV": "4"}
_THIRDS = ("mild", "moderate", "severe")


def grade_of(match: re.Match[str]) -> str:
    """Return the modifier for a match of `GRADE`. A range counts as its upper end, and a share by thirds."""
    if level := match["level"] or match["pluses"] or match["signed"] or match["roman"] or match["score"]:
        return f"grade-{_ROMAN.get(level.upper(), level)}"
    if match["signs"]:
        return f"grade-{len(match['signs'])}"
    share = int(match["percent"]) / 100 if match["percent"] else int(match["above"]) / int(match["below"])
    return _THIRDS[(share > 0.34) + (share > 0.66)] if share else "grade-0"
