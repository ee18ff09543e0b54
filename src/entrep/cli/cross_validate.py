from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.figures import FigureOutput
from entrep.cli.output import print_table
from entrep.core.progress import note

_SUSPECTS_SHOWN = 10


def run(
    data: options.Data,
    out: Annotated[Path, Option("--out", help="The folder for the tables and the report.")] = Path(
        "cross-validation"
    ),
    folds: Annotated[int, Option("--folds", min=2, help="How many grouped folds.")] = 5,
    by_device: Annotated[bool, Option("--by-device", help="Leave out each device in turn instead.")] = False,
    recipe: options.Recipe = "standard",
    encoder: options.MemberEncoder = None,
    text_encoder: options.TextEncoder = None,
    labels: options.Labels = None,
    ontology: options.Ontology = None,
    split: options.TrainingSplits = None,
    seed: options.Seed = 0,
    json: options.Json = False,
    csv: options.Csv = False,
    latex: options.Latex = False,
) -> None:
    """Score a recipe on held-out folds, and list the labels that are most likely wrong."""
    output = FigureOutput(json, csv, latex)
    result = entrep.cross_validate(
        data,
        out,
        folds=folds,
        by_device=by_device,
        recipe=recipe,
        encoder=encoder,
        text_encoder=text_encoder,
        labels=labels,
        ontology=ontology,
        split=split,
        seed=seed,
    )
    output.show(result)
    if output.is_table and result.suspects:
        print(f"\nThe model disputes {len(result.suspects)} labels. The least likely:")
        columns = "name", "label", "probability", "suggestion", "suggestion_probability"
        print_table(columns, [vars(suspect) for suspect in result.suspects[:_SUSPECTS_SHOWN]])
    note(f"Wrote {out}. Its report.html has the pictures.")
