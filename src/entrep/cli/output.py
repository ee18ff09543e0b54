"""Print results as a table, JSON or CSV. Only results go to standard output."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from entrep.core.errors import EntrepError
from entrep.core.notebook import SYNTHETIC as SYNTHETIC
from entrep.core.progress import note, printable, was_skipped
from entrep.core.records import FileReport, Skipped
from entrep.core.spreadsheets import Row, csv_text
from entrep.core.textfiles import to_jsonable
from entrep.scoring.display import IN_PERCENT, SCORE_COLUMNS, other_figures, percent_rows, score_rows

if TYPE_CHECKING:
    from entrep.library.service import Hits, NamedStatement
    from entrep.scoring.judge import Scores

_ANSWER_COLUMNS = "region", "probability", "organ", "organ_probability", "type", "type_probability"
PREDICTION_COLUMNS = "path", *_ANSWER_COLUMNS, "flag"
_MAX_REPORT_LINES = 20
_CAPTIONS: dict[str | None, str] = {"no": "  does not fit", "unsure": "  unsure"}


def print_json(body: object) -> None:
    print(json.dumps(body, default=to_jsonable, ensure_ascii=False), flush=True)


def print_result(as_json: bool, body: object, text: str) -> None:
    print_json(body) if as_json else print(text)


def note_report(report: FileReport, notes: Sequence[Skipped] = ()) -> None:
    """Say what became of every file, on standard error. `notes` are those not yet printed."""
    lines = [f"not read {file.path}: {file.cause}" for file in report.unread if not was_skipped(file)]
    lines += [f"note on {file.path}: {file.cause}" for file in notes if not was_skipped(file)]
    for line in lines[:_MAX_REPORT_LINES]:
        note(line)
    if len(lines) > _MAX_REPORT_LINES:
        note(f"… and {len(lines) - _MAX_REPORT_LINES} more. --json lists them all.")
    counts = {"read": report.read, "already there": report.known, "removed earlier": report.removed}
    counts |= {"clutter": report.clutter, "named with a cause": report.named}
    parts = " + ".join(f"{count} {outcome}" for outcome, count in counts.items() if count)
    note(f"Files: {report.files} = {parts or 0}.")


def print_table(columns: Sequence[str], rows: Sequence[Row], digits: int = 3) -> None:
    """Columns with nothing in them are left out."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        if isinstance(value, float):
            return Text(f"{value:.{digits}f}")
        return Text("" if value is None else printable(value))

    filled = [column for column in columns if any(row.get(column) is not None for row in rows)]
    table = Table(box=None, pad_edge=False)
    for column in filled:
        numeric = any(isinstance(row.get(column), int | float) for row in rows)
        heading = cell(column.replace("_at_", "@").replace("_", " "))
        table.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell(row.get(column)) for column in filled))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def _as_read(statement: "NamedStatement") -> str:
    return statement.text + (f' (from "{statement.corrected_from}")' if statement.corrected_from else "")


@dataclass(frozen=True)
class Output:
    """The output format. It is checked before the work starts, so that a bad choice fails early."""

    json: bool = False
    csv: bool = False
    sheet: Path | None = None

    def __post_init__(self) -> None:
        if self.json and self.csv:
            raise EntrepError("Choose --json or --csv, not both.")
        if self.sheet:
            from entrep.imaging.contact_sheet import check_drawing_path

            check_drawing_path(self.sheet)

    def show(self, body: object, columns: Sequence[str], rows: Sequence[Row]) -> None:
        if self.json:
            print_json(body)
        elif self.csv:
            sys.stdout.write(csv_text(columns, rows))
        else:
            print_table(columns, rows)

    def draw(self, title: str, frames: Sequence[tuple[Path, float | None, str]]) -> None:
        if self.sheet:
            from entrep.imaging.contact_sheet import write_sheet

            write_sheet(self.sheet, title, frames)
            note(f"Drew {self.sheet}.")

    def hits(self, title: str, hits: "Hits", query: Path | None = None) -> None:
        """The parsed query and the warnings go first, on standard error, unless they are part of the JSON."""
        from entrep.library.service import GUESS_NOTE, region_caption

        if not self.json:
            if clauses := [" or ".join(map(_as_read, clause)) for clause in hits.clauses]:
                note(f"Read as: {'; '.join(clauses)}.")
            for warning in hits.warnings:
                note(warning)
        fit_words = {True: "yes", False: "no", None: None if query else "unsure"}
        rows, frames = [], []
        for rank, hit in enumerate(hits, 1):
            region, fits = region_caption(hit), fit_words[hit.fits]
            row = {"rank": rank, "fits": fits, "region": hit.settled if self.csv else region or None}
            row |= {"why": "; ".join(hit.why), "missing": "yes" if hit.missing else None}
            row |= {"name": hit.name if hit.name != hit.path.name else None}
            row |= {"guessed": "yes" if hit.guessed or hit.settled != hit.shown else None}
            rows.append(asdict(hit) | row)
            frames.append((hit.path, hit.time, f"{rank}. {region}{_CAPTIONS.get(fits, '')}"))
        columns = "rank", "score", "fits", "region", "path", "time", "missing", "why", "name"
        self.show(hits.body(), (*columns, "side", "guessed") if self.csv else columns, rows)
        if any(hit.guessed for hit in hits) and not (self.json or self.csv):
            note(GUESS_NOTE)
        if not hits:
            note("No frames to show.")
        self.draw(title, [(query, None, "query"), *frames] if query else frames)

    def scores(self, scores: "Scores") -> None:
        if self.json or self.csv:
            self.show(scores, (*SCORE_COLUMNS, "synthetic"), score_rows(scores))
            return
        print_table(SCORE_COLUMNS, percent_rows(scores), digits=1)
        for line in other_figures(scores):
            print(printable(line))
        print(f"{IN_PERCENT} {SYNTHETIC if scores.synthetic else ''}".strip())
