"""Print results as a table, JSON or CSV. Only results go to standard output."""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable
from entrep.core.spreadsheets import Row, csv_text
from entrep.core.textfiles import to_jsonable

if TYPE_CHECKING:
    from entrep.library.service import Hits
    from entrep.scoring.judge import Scores

PREDICTION = (
    "path",
    "region",
    "probability",
    "organ",
    "organ_probability",
    "type",
    "type_probability",
    "flag",
)
SYNTHETIC = "Synthetic frames: these figures say nothing about real ones."


def print_json(body: object) -> None:
    print(json.dumps(body, default=to_jsonable, ensure_ascii=False), flush=True)


def print_csv(columns: Sequence[str], rows: Sequence[Row]) -> None:
    sys.stdout.write(csv_text(columns, rows))


def print_table(columns: Sequence[str], rows: Sequence[Row], digits: int = 3) -> None:
    """Columns with nothing in them are left out."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        return Text(
            "" if value is None else f"{value:.{digits}f}" if isinstance(value, float) else printable(value)
        )

    shown = [column for column in columns if any(row.get(column) is not None for row in rows)]
    table = Table(box=None, pad_edge=False)
    for column in shown:
        numeric = any(isinstance(row.get(column), int | float) for row in rows)
        table.add_column(
            cell(column.replace("_at_", "@").replace("_", " ")),
            justify="right" if numeric else "left",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(cell(row.get(column)) for column in shown))
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


@dataclass(frozen=True)
class Output:
    """What the user asked for. Made before the work starts, so that a bad choice costs nothing."""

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
            print_csv(columns, rows)
        else:
            print_table(columns, rows)

    def draw(self, title: str, frames: Sequence[tuple[Path, float | None, str]]) -> None:
        if self.sheet:
            from entrep.imaging.contact_sheet import write_sheet

            write_sheet(self.sheet, title, frames)
            note(f"Drew {self.sheet}.")

    def hits(self, title: str, hits: "Hits", query: Path | None = None) -> None:
        """The reading and the warnings go first, on standard error, unless they are part of the JSON."""
        if not self.json:
            if hits.reading:
                read = (
                    f'{term} (from "{term.words}")' if term.corrected else str(term) for term in hits.reading
                )
                note(f"Read as: {', '.join(read)}.")
            for warning in hits.warnings:
                note(warning)
        words = {True: "yes", False: "no", None: None if query else "unsure"}
        rows = [
            asdict(hit)
            | {"rank": rank, "fits": words[hit.fits], "why": "; ".join(hit.why)}
            | {"missing": "yes" if hit.missing else None}
            for rank, hit in enumerate(hits, 1)
        ]
        self.show(hits.body(), ("rank", "score", "fits", "region", "path", "time", "missing", "why"), rows)
        if not hits:
            note("No frames to show.")
        frames = [
            (hit.path, hit.time, f"{rank}. {hit.region or ''}{'  does not fit' * (hit.fits is False)}")
            for rank, hit in enumerate(hits, 1)
        ]
        self.draw(title, [(query, None, "query"), *frames] if query else frames)

    def scores(self, scores: "Scores") -> None:
        tasks = {name: value for name, value in asdict(scores).items() if isinstance(value, dict)}
        rows: list[dict[str, Any]] = [
            {"task": name} | figures | {"synthetic": scores.synthetic} for name, figures in tasks.items()
        ]
        shares = {"similar_cases": scores.similar_cases, "frame_to_description": scores.frame_to_description}
        rows += [
            {"task": name, "accuracy": share, "synthetic": scores.synthetic}
            for name, share in shares.items()
            if share is not None
        ]
        metrics = (
            "accuracy",
            "precision",
            "recall",
            "f1",
            "recall_at_1",
            "mrr",
            "recall_at_5",
            "recall_at_10",
            "precision_at_10",
            "map",
            "ndcg",
        )
        columns = ("task", *metrics, "queries", "unanswered")
        if self.json or self.csv:
            self.show(scores, (*columns, "synthetic"), rows)
            return
        for row in rows:
            row |= {key: 100 * row[key] for key in metrics if key in row}
            row["task"] = row["task"].replace("_", " ")
        print_table(columns, rows, digits=1)
        if scores.calibration_error is not None:
            print(f"Calibration error: {scores.calibration_error:.3f}. Flagged frames: {scores.flagged}.")
        print(f"The table is in percent. {SYNTHETIC if scores.synthetic else ''}".strip())
