"""The results of a cross-validation, and the folder that holds them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path

from entrep.core.atomic import atomic_folder
from entrep.core.errors import EntrepError
from entrep.core.settings import StrictModel, parse_document
from entrep.core.spreadsheets import Row
from entrep.core.textfiles import json_bytes, read_text
from entrep.evaluation.figures import ESTIMATE_COLUMNS, Estimate, FigureViews, figure_rows, tables
from entrep.evaluation.label_errors import FrameProbabilities, SuspectLabel
from entrep.evaluation.pages import write_page, write_table
from entrep.scoring.outcomes import OUTCOME_COLUMNS, Outcome

_OUTCOMES, _REPORT = "cross-validation.json", "report.html"
_TABLES = "figures.csv", "outcomes.csv", "probabilities.csv", "suspects.csv"
_SUSPECTS_SHOWN = 60


class _StoredOutcomes(StrictModel):
    format: int = 1
    settings: dict[str, str | int | bool]
    outcomes: list[Outcome]


@dataclass(frozen=True)
class CrossValidation(FigureViews):
    """`figures` has an entry for each of the `folds`, and one that pools them."""

    settings: Mapping[str, str | int | bool]
    folds: tuple[str, ...]
    figures: tuple[Estimate, ...] = field(repr=False)
    outcomes: tuple[Outcome, ...] = field(repr=False)
    frames: tuple[FrameProbabilities, ...] = field(repr=False)
    suspects: tuple[SuspectLabel, ...] = field(repr=False)
    caveats: Mapping[str, Sequence[str]]
    synthetic: bool


def is_cross_validation(folder: Path) -> bool:
    return (folder / _OUTCOMES).is_file()


def holds_only_results(folder: Path) -> bool:
    own = {_OUTCOMES, _REPORT, ".DS_Store", *_TABLES}
    return is_cross_validation(folder) and all(path.name in own for path in folder.iterdir())


def read_outcomes(folder: Path) -> list[Outcome]:
    path = folder / _OUTCOMES
    try:
        document = dict(json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError) as error:
        raise EntrepError(f"{path}: is damaged. Cross-validate again.") from error
    return parse_document(_StoredOutcomes, document, path).outcomes


def _probability_rows(frames: Sequence[FrameProbabilities]) -> list[Row]:
    return [
        {"name": frame.name, "fold": frame.fold, "region": frame.region, "type": frame.type}
        | {f"p({name})": p for name, p in frame.region_probabilities.items()}
        | {f"p(type {name})": p for name, p in frame.type_probabilities.items()}
        for frame in frames
    ]


def write_results(out: Path, result: CrossValidation, source: Path) -> None:
    probabilities = _probability_rows(result.frames)
    contents: tuple[tuple[Sequence[Row], Sequence[str]], ...] = (
        (
            figure_rows(result),
            (*ESTIMATE_COLUMNS[: ESTIMATE_COLUMNS.index("baseline")], "synthetic"),
        ),
        ([*map(vars, result.outcomes)], ("fold", *OUTCOME_COLUMNS)),
        (probabilities, [*dict.fromkeys(column for row in probabilities for column in row)]),
        ([*map(vars, result.suspects)], [f.name for f in fields(SuspectLabel) if f.name != "path"]),
    )
    with atomic_folder(out, holds_only_results) as folder:
        stored = _StoredOutcomes(settings=dict(result.settings), outcomes=[*result.outcomes])
        (folder / _OUTCOMES).write_bytes(json_bytes(stored.model_dump()))
        for name, (rows, columns) in zip(_TABLES, contents, strict=True):
            write_table(folder / name, rows, columns)
        write_page(
            folder / _REPORT,
            "cross_validation.html",
            source=source.resolve().name,
            result=result,
            synthetic=result.synthetic,
            tables=tables(result),
            suspects=result.suspects[:_SUSPECTS_SHOWN],
        )
