"""Scores as a table, for the terminal, pandas and Jupyter."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

from entrep.core.notebook import dataframe, html_table

if TYPE_CHECKING:
    from entrep.scoring.judge import Scores

_CLASSIFICATION_METRICS = "accuracy", "precision", "recall", "f1"
_RETRIEVAL_METRICS = "recall_at_1", "mrr", "recall_at_5", "recall_at_10", "precision_at_10", "map", "ndcg"
_METRICS = *_CLASSIFICATION_METRICS, *_RETRIEVAL_METRICS
SCORE_COLUMNS = "task", *_METRICS, "queries", "unanswered"
IN_PERCENT = "The table is in percent."


def score_rows(scores: "Scores") -> list[dict[str, Any]]:
    """Return a row for each task that was scored."""
    tasks = {name: value for name, value in asdict(scores).items() if isinstance(value, dict)}
    tasks.pop("finding_auc", None)
    accuracies = {name: getattr(scores, name) for name in ("similar_cases", "frame_to_description")}
    tasks |= {name: {"accuracy": share} for name, share in accuracies.items() if share is not None}
    return [{"task": name} | figures | {"synthetic": scores.synthetic} for name, figures in tasks.items()]


def percent_rows(scores: "Scores") -> list[dict[str, Any]]:
    return [
        row
        | {key: 100.0 * row[key] for key in _METRICS if key in row}
        | {"task": row["task"].replace("_", " ")}
        for row in score_rows(scores)
    ]


def other_figures(scores: "Scores") -> list[str]:
    """Return the figures that belong in no row, as sentences."""
    lines = []
    if scores.calibration_error is not None:
        lines.append(f"Calibration error: {scores.calibration_error:.3f}. Flagged frames: {scores.flagged}.")
    if scores.type_auc is not None:
        lines.append(f"Type AUC: {scores.type_auc:.3f}.")
    if aucs := [f"{name} {auc:.3f}" for name, auc in (scores.finding_auc or {}).items()]:
        lines.append(f"Finding AUC: {', '.join(aucs)}.")
    return lines


class ScoresDisplay:
    """What `Scores` can do in a notebook."""

    def to_dataframe(self) -> Any:
        """Return a pandas DataFrame with a row for each task. Its figures are fractions."""
        return dataframe(score_rows(cast("Scores", self)), (*SCORE_COLUMNS, "synthetic"))

    def _repr_html_(self) -> str:
        scores = cast("Scores", self)
        rows, notes = percent_rows(scores), [*other_figures(scores), IN_PERCENT]
        columns = [column for column in SCORE_COLUMNS if any(column in row for row in rows)]
        headings = [column.replace("_at_", "@") for column in columns]
        cells = [[*map(row.get, columns)] for row in rows]
        return html_table(headings, cells, digits=1, notes=notes, synthetic=scores.synthetic)
