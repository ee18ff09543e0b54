from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.figures import FigureOutput
from entrep.cli.output import print_table
from entrep.core.progress import note

if TYPE_CHECKING:
    from entrep.evaluation.compare import Disagreement

_SHOWN_PER_TRACK = 5
_QUERY_COLUMNS = "track", "fold", "query", "truth"


def _row(disagreement: "Disagreement") -> dict[str, object]:
    row: dict[str, object] = {key: getattr(disagreement, key) for key in _QUERY_COLUMNS}
    for entry, answer in disagreement.answers.items():
        row |= {f"answer of {entry}": answer, f"rank by {entry}": disagreement.ranks[entry]}
    return row


def _print_first(disagreements: Sequence["Disagreement"]) -> None:
    counts, rows = Counter[str](), []
    for own in disagreements:
        counts[own.track] += 1
        if counts[own.track] <= _SHOWN_PER_TRACK:
            right = ", ".join(entry for entry, correct in own.correct.items() if correct)
            rows.append({"track": own.track, "query": own.query, "truth": own.truth, "right": right})
    listed = ", ".join(f"{count} in {track}" for track, count in counts.items())
    print(f"\nQueries that only some get right: {listed or 'none'}.")
    if rows:
        print_table([*rows[0]], rows)


def run(
    data: options.Data,
    entries: Annotated[
        list[Path],
        Argument(
            metavar="A B...", help="Models, submissions or cross-validations. The first is the baseline."
        ),
    ],
    split: options.Split = None,
    labels: options.Labels = None,
    report: options.Report = None,
    disagreements: Annotated[
        Path | None, Option("--disagreements", help="Also write the queries on which they differ, as CSV.")
    ] = None,
    json: options.Json = False,
    csv: options.Csv = False,
    latex: options.Latex = False,
) -> None:
    """Compare models or submissions, with paired intervals."""
    from entrep.evaluation.pages import check_table_path, write_table

    output = FigureOutput(json, csv, latex)
    if disagreements:
        check_table_path(disagreements)
    comparison = entrep.compare(data, entries, split=split, labels=labels, report=report)
    output.show(comparison)
    if output.is_table:
        _print_first(comparison.disagreements)
    if disagreements:
        by_entry = (f"{kind} {entry}" for entry in comparison.entries for kind in ("answer of", "rank by"))
        write_table(disagreements, map(_row, comparison.disagreements), (*_QUERY_COLUMNS, *by_entry))
        note(f"Wrote {disagreements}.")
