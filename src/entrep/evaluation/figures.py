"""Figures with intervals, laid out as a paper's tables: one for each track, and a row for each entry."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from entrep.core.latex import latex_percent, latex_table, latex_text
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
            columns = [metrics, values.tolist(), percentile_intervals(draws)]
            gaps: list[tuple[str, float, float, float] | tuple[()]] = [()] * len(metrics)
            if paired and name != baseline:
                base_values, base_draws = measured[baseline]
                differences = zip(
                    (values - base_values).tolist(), percentile_intervals(draws - base_draws), strict=True
                )
                gaps = [(baseline, difference, *ends) for difference, ends in differences]
            for metric, value, (low, high), gap in zip(*columns, gaps, strict=True):
                yield Estimate(track, name, metric, len(tracks[name][track]), value, low, high, *gap)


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
    title: str
    metrics: list[str]
    rows: list[TableRow]


def tables(figures: Sequence[Estimate]) -> list[TrackTable]:
    """The rows of differences come after all the entries' own."""
    result = []
    for track in dict.fromkeys(figure.track for figure in figures):
        by_entry: dict[str, list[Estimate]] = {}
        for figure in figures:
            if figure.track == track:
                by_entry.setdefault(figure.entry, []).append(figure)
        rows = [
            TableRow(name, own[0].queries, [(e.value, e.low, e.high) for e in own])
            for name, own in by_entry.items()
        ]
        for name, own in by_entry.items():
            if cells := [estimate.paired for estimate in own if estimate.paired]:
                rows.append(TableRow(f"{name} vs {own[0].baseline}", own[0].queries, cells, True))
        result.append(TrackTable(TITLES[track], [*METRICS[track].values()], rows))
    return result


def latex_tables(figures: Sequence[Estimate], synthetic: bool) -> str:
    parts = []
    for table in tables(figures):
        rows = [
            [
                latex_text(row.label),
                str(row.queries),
                *(latex_percent(*c, "+" * row.is_difference) for c in row.cells),
            ]
            for row in table.rows
        ]
        caption = rf"{table.title}, in percent with 95\% bootstrap intervals."
        caption += " Differences are paired." * any(row.is_difference for row in table.rows)
        caption += " Synthetic frames." * synthetic
        parts.append(latex_table(caption, "lr" + "r" * len(table.metrics), ["", "$n$", *table.metrics], rows))
    return "\n".join(parts)


class FigureViews:
    """What a comparison and a cross-validation both offer."""

    figures: tuple[Estimate, ...]
    synthetic: bool

    def to_latex(self) -> str:
        return latex_tables(self.figures, self.synthetic)

    def to_dataframe(self) -> Any:
        return dataframe([vars(figure) | {"synthetic": self.synthetic} for figure in self.figures])

    def _repr_html_(self) -> str:
        shown = tables(self.figures)
        return "".join(
            html_table(
                [f"{table.title}, %", "n", *table.metrics],
                [[row.label, row.queries, *row.texts()] for row in table.rows],
                synthetic=self.synthetic and table is shown[-1],
            )
            for table in shown
        )
