"""Figures with intervals, laid out as a paper's tables: one for each track, and a row for each entry."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from entrep.core.latex import NAME_COLUMN, latex_percent, latex_table, latex_text
from entrep.core.notebook import dataframe, html_table
from entrep.scoring.bootstrap import percentile_intervals
from entrep.scoring.outcomes import METRICS, TITLES, Outcome, by_track, metrics_and_draws


@dataclass(frozen=True)
class Estimate:
    """One metric of one entry, from 0 to 1, with its 95% interval.

    `difference` is the entry's value minus the baseline's, and has a paired interval.
    """

    track: str
    entry: str
    metric: str
    queries: int
    unanswered: int
    value: float
    low: float
    high: float
    baseline: str | None = None
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None

    @property
    def paired(self) -> tuple[float, float, float] | None:
        if self.difference is None or self.difference_low is None or self.difference_high is None:
            return None
        return self.difference, self.difference_low, self.difference_high


ESTIMATE_COLUMNS = tuple(field.name for field in fields(Estimate))


def estimates(entries: Mapping[str, Sequence[Outcome]], paired: bool) -> Iterator[Estimate]:
    """With `paired`, entries share their queries, and a track's baseline is the first entry that has it."""
    tracks = {name: by_track(outcomes) for name, outcomes in entries.items()}
    for track, metrics in METRICS.items():
        measured = {name: metrics_and_draws(own[track]) for name, own in tracks.items() if track in own}
        baseline = next(iter(measured), "")
        for name, (values, draws) in measured.items():
            outcomes = tracks[name][track]
            unanswered = sum(outcome.answer is None for outcome in outcomes)
            columns = [metrics, values.tolist(), percentile_intervals(draws)]
            gaps: list[tuple[str, float, float, float] | tuple[()]] = [()] * len(metrics)
            if paired and name != baseline:
                base_values, base_draws = measured[baseline]
                differences = zip(
                    (values - base_values).tolist(), percentile_intervals(draws - base_draws), strict=True
                )
                gaps = [(baseline, difference, *ends) for difference, ends in differences]
            for metric, value, (low, high), gap in zip(*columns, gaps, strict=True):
                yield Estimate(track, name, metric, len(outcomes), unanswered, value, low, high, *gap)


@dataclass(frozen=True)
class TableRow:
    """Each cell is a value with the ends of its interval."""

    label: str
    queries: int
    cells: list[tuple[float, float, float]]
    is_difference: bool = False

    def texts(self) -> list[str]:
        style = "+.1f" if self.is_difference else ".1f"
        return [
            f"{100 * v:{style}} ({100 * low:{style}} to {100 * high:{style}})" for v, low, high in self.cells
        ]


@dataclass(frozen=True)
class TrackTable:
    track: str
    title: str
    metrics: list[str]
    rows: list[TableRow]
    notes: list[str]


def _table(track: str, figures: Sequence[Estimate], caveats: Sequence[str]) -> TrackTable:
    """The rows of differences come after all the entries' own."""
    by_entry: dict[str, list[Estimate]] = {}
    for figure in figures:
        by_entry.setdefault(figure.entry, []).append(figure)
    rows, differences, notes = [], [], []
    for name, own in by_entry.items():
        first = own[0]
        rows.append(TableRow(name, first.queries, [(e.value, e.low, e.high) for e in own]))
        if cells := [estimate.paired for estimate in own if estimate.paired]:
            differences.append(TableRow(f"{name} vs {first.baseline}", first.queries, cells, True))
        if first.unanswered:
            notes.append(f"{name} leaves {first.unanswered} unanswered, which count as wrong.")
    return TrackTable(
        track, TITLES[track], [*METRICS[track].values()], rows + differences, [*notes, *caveats]
    )


def _latex(table: TrackTable, synthetic: bool) -> str:
    rows = [["", "$n$", *table.metrics]]
    for row in table.rows:
        cells = (latex_percent(*cell, "+" * row.is_difference) for cell in row.cells)
        rows.append([rf"\raggedright {latex_text(row.label)}", str(row.queries), *cells])
    sentences = [f"{table.title}, in percent with 95% bootstrap intervals.", *table.notes]
    sentences += ["Differences are paired."] * any(row.is_difference for row in table.rows)
    caption = latex_text(" ".join(sentences + ["Synthetic frames."] * synthetic))
    return latex_table(caption, table.track, NAME_COLUMN + "r" * (1 + len(table.metrics)), rows)


class FigureViews:
    """What a comparison and a cross-validation both offer. `caveats` are by track."""

    figures: tuple[Estimate, ...]
    caveats: Mapping[str, Sequence[str]]
    synthetic: bool

    def to_latex(self) -> str:
        return "\n".join(_latex(table, self.synthetic) for table in tables(self))

    def to_dataframe(self) -> Any:
        return dataframe(figure_rows(self))

    def _repr_html_(self) -> str:
        shown = tables(self)
        return "".join(
            html_table(
                [f"{table.title}, %", "n", *table.metrics],
                [[row.label, row.queries, *row.texts()] for row in table.rows],
                notes=table.notes,
                synthetic=self.synthetic and table is shown[-1],
            )
            for table in shown
        )


def tables(result: FigureViews) -> list[TrackTable]:
    figures = {track: [f for f in result.figures if f.track == track] for track in TITLES}
    return [_table(track, own, result.caveats.get(track, ())) for track, own in figures.items() if own]


def figure_rows(result: FigureViews) -> list[dict[str, Any]]:
    return [vars(figure) | {"synthetic": result.synthetic} for figure in result.figures]
