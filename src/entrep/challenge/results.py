"""A challenge's leaderboards as CSV and as LaTeX."""

from collections.abc import Sequence

from entrep.challenge.challenge import Challenge
from entrep.challenge.ranking import Leaderboard, leaderboard
from entrep.challenge.store import PRIVATE, PUBLIC
from entrep.core.spreadsheets import csv_bytes

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def latest_split(challenge: Challenge) -> str:
    return PRIVATE if challenge.published() else PUBLIC


def boards(challenge: Challenge, split: str, track: str | None = None) -> list[Leaderboard]:
    return [leaderboard(challenge, name, split) for name in ([track] if track else challenge.rules().tracks)]


def results_csv(leaderboards: Sequence[Leaderboard]) -> bytes:
    """Figures are shares from 0 to 1."""
    metrics = dict.fromkeys(name for board in leaderboards for name in board.columns)
    figures = [f"{name}{end}" for name in metrics for end in ("", "_low", "_high")]
    rows = []
    for board in leaderboards:
        for standing in board.standings:
            row = {"track": board.track, "split": board.split, "synthetic": board.synthetic, **vars(standing)}
            for name, (low, high) in standing.intervals.items():
                row |= {f"{name}_low": low, f"{name}_high": high}
            rows.append(row | standing.scores)
    details = "level_with", "moved", "submission", "at", "submissions", "pretrained", "outside_data"
    return csv_bytes(("track", "split", "rank", "team", *figures, *details, "synthetic"), rows)


def _escape(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))


def _latex_table(board: Leaderboard) -> list[str]:
    rows = []
    for standing in board.standings:
        tie = rf"$^{{\approx {standing.level_with}}}$" if standing.level_with else ""
        cells = [
            rf"{100 * standing.scores[name]:.2f} {{\scriptsize [{100 * low:.1f}, {100 * high:.1f}]}}"
            for name, (low, high) in standing.intervals.items()
        ]
        rows.append(" & ".join([f"{standing.rank}{tie}", _escape(standing.team), *cells]) + r" \\")
    return [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_escape(board.title)}, {board.split} split, in percent with 95\% bootstrap intervals. "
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


def results_latex(leaderboards: Sequence[Leaderboard]) -> bytes:
    return "\n".join(line for board in leaderboards for line in _latex_table(board)).encode()


WRITERS = {"csv": results_csv, "tex": results_latex}
