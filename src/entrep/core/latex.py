"""Write LaTeX tables that need no package, and in which text stays text."""

from collections.abc import Iterable, Sequence

# A column of names, which wraps so that four figures beside it fit an article's page.
NAME_COLUMN = r"p{0.25\linewidth}"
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
    """Return a share over its interval, in percent. `sign` is "+" for a difference."""
    interval = f"$[{100 * low:{sign}.1f}, {100 * high:{sign}.1f}]$"
    return (
        rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}${100 * value:{sign}.2f}$\\{{\tiny {interval}}}\end{{tabular}}"
    )


def latex_table(caption: str, label: str, alignment: str, rows: Iterable[Sequence[str]]) -> str:
    """The first row holds the headings. The caption and the cells are LaTeX already."""
    heading, *body = (" & ".join(cells) + r" \\" for cells in rows)
    tabular = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", heading, r"\hline", *body, r"\hline"]
    style = r"\centering\small\setlength{\tabcolsep}{3pt}"
    top = [r"\begin{table}", style, rf"\caption{{{caption}}}", rf"\label{{tab:{label}}}"]
    return "\n".join([*top, *tabular, r"\end{tabular}", r"\end{table}", ""])
