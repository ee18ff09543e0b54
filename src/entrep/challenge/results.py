"""A challenge's leaderboards as CSV and as LaTeX."""

from collections.abc import Sequence

from entrep.challenge.challenge import Challenge
from entrep.challenge.ranking import Leaderboard, leaderboard
from entrep.challenge.store import PRIVATE, PUBLIC
from entrep.core.latex import NAME_COLUMN, latex_percent, latex_table, latex_text
from entrep.core.spreadsheets import csv_bytes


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


def _latex_table(board: Leaderboard) -> str:
    rows = []
    for standing in board.standings:
        tie = rf"$^{{\approx {standing.level_with}}}$" if standing.level_with else ""
        cells = [latex_percent(standing.scores[name], *ends) for name, ends in standing.intervals.items()]
        rows.append([f"{standing.rank}{tie}", latex_text(standing.team), *cells])
    caption = (
        rf"{latex_text(board.title)}, {board.split} split, in percent with 95\% bootstrap intervals. "
        rf"$\approx n$: not clearly below rank $n$.{' Synthetic frames.' * board.synthetic}"
    )
    headings = ["Rank", "Team", *board.columns.values()]
    alignment = "l" + NAME_COLUMN + "r" * len(board.columns)
    return latex_table(caption, f"{board.split}-{board.track}", alignment, [headings, *rows])


def results_latex(leaderboards: Sequence[Leaderboard]) -> bytes:
    return "\n".join(map(_latex_table, leaderboards)).encode()


WRITERS = {"csv": results_csv, "tex": results_latex}
