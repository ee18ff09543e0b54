"""A challenge's leaderboards as CSV and as LaTeX."""

from collections.abc import Sequence

from entrep.challenge.challenge import Challenge
from entrep.challenge.ranking import Leaderboard, leaderboard
from entrep.core.spreadsheets import csv_bytes

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def boards(challenge: Challenge, split: str) -> list[Leaderboard]:
    return [leaderboard(challenge, track, split) for track in challenge.rules().tracks]


def results_csv(found: Sequence[Leaderboard]) -> bytes:
    """Figures are shares from 0 to 1."""
    figures = dict.fromkeys(
        f"{n}{end}" for board in found for n in board.columns for end in ("", "_low", "_high")
    )
    rows = [
        {"track": board.track, "split": board.split, "synthetic": board.synthetic}
        | vars(own)
        | own.scores
        | {
            f"{n}_{end}": v
            for n, ends in own.intervals.items()
            for end, v in zip(("low", "high"), ends, strict=True)
        }
        for board in found
        for own in board.standings
    ]
    last = (
        "level_with",
        "moved",
        "submission",
        "at",
        "submissions",
        "pretrained",
        "outside_data",
        "synthetic",
    )
    return csv_bytes(("track", "split", "rank", "team", *figures, *last), rows)


def _text(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _table(board: Leaderboard) -> list[str]:
    rows = []
    for own in board.standings:
        rank = f"{own.rank}" + (rf"$^{{\approx {own.level_with}}}$" if own.level_with else "")
        cells = [
            rf"{100 * own.scores[name]:.2f} {{\scriptsize [{100 * low:.1f}, {100 * high:.1f}]}}"
            for name, (low, high) in own.intervals.items()
        ]
        rows.append(" & ".join([rank, _text(own.team), *cells]) + r" \\")
    return [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_text(board.title)}, {board.split} split, in percent with 95\% bootstrap intervals. "
        rf"$\approx n$: not clearly below rank $n$.{' Synthetic frames.' * board.synthetic}}}",
        rf"\begin{{tabular}}{{ll{'r' * len(board.columns)}}}",
        r"\hline",
        " & ".join(["Rank", "Team", *board.columns.values()]) + r" \\",
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
        r"\end{table}",
        "",
    ]


def results_latex(found: Sequence[Leaderboard]) -> bytes:
    return "\n".join(line for board in found for line in _table(board)).encode()
