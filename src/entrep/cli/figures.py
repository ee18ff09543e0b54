"""Print the figures of a comparison or a cross-validation."""

import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING

from entrep.cli.output import SYNTHETIC, print_json, print_table
from entrep.core.errors import EntrepError
from entrep.core.progress import note, printable
from entrep.core.spreadsheets import csv_text

if TYPE_CHECKING:
    from entrep.evaluation.figures import FigureViews


@dataclass(frozen=True)
class FigureOutput:
    """The output format. It is checked before the work starts, so that a bad choice fails early."""

    json: bool
    csv: bool
    latex: bool

    def __post_init__(self) -> None:
        if self.json + self.csv + self.latex > 1:
            raise EntrepError("Choose one of --json, --csv and --latex.")

    @property
    def is_table(self) -> bool:
        return not (self.json or self.csv or self.latex)

    def show(self, result: "FigureViews") -> None:
        from entrep.evaluation.figures import ESTIMATE_COLUMNS, figure_rows, tables

        if self.json:
            print_json(result)
        elif self.csv:
            sys.stdout.write(csv_text((*ESTIMATE_COLUMNS, "synthetic"), figure_rows(result)))
            for caveat in dict.fromkeys(line for lines in result.caveats.values() for line in lines):
                note(caveat)
        elif self.latex:
            sys.stdout.write(result.to_latex())
        else:
            for table in tables(result):
                columns = table.title, "n", *table.metrics
                cells = ((row.label, row.queries, *row.texts()) for row in table.rows)
                print_table(columns, [dict(zip(columns, row, strict=True)) for row in cells])
                print(*map(printable, table.notes), "", sep="\n")
            print(f"In percent, with 95% intervals. {SYNTHETIC * result.synthetic}".strip())
