"""Write LaTeX tables that need no package, and in which text stays text."""

from collections.abc import Iterable, Sequence

_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    # At the start of a row, these would be read as options of the line break before it.
    **{"[": "{[}", "*": "{*}"},
}


def latex_text(text: str) -> str:
    return "".join(_ESCAPES.get(character, character) for character in " ".join(text.split()))


def latex_percent(value: float, low: float, high: float, sign: str = "") -> str:
    """Return a share and its interval in percent. `sign` is "+" for a difference."""
    interval = f"$[{100 * low:{sign}.1f}, {100 * high:{sign}.1f}]$"
    return rf"${100 * value:{sign}.2f}$ {{\scriptsize {interval}}}"


def latex_table(caption: str, alignment: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The caption and the cells are LaTeX already."""
    heading, *body = (" & ".join(cells) + r" \\" for cells in (headings, *rows))
    tabular = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", heading, r"\hline", *body, r"\hline"]
    table = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", *tabular, r"\end{tabular}"]
    return "\n".join([*table, r"\end{table}", ""])
