from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output
from entrep.core.errors import EntrepError
from entrep.core.progress import note


def run(
    paths: Annotated[
        list[Path], Argument(metavar="[LIBRARY|MODEL] FRAME", help="A library or a model, and the frame.")
    ],
    library: Annotated[Path | None, Option("--library", help="The library, if none is named first.")] = None,
    model: Annotated[Path | None, Option("--model", help="A model, instead of a library.")] = None,
    k: Annotated[int, Option("-k", "--k", min=1, help="How many of each to show.")] = 5,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Rank descriptions and findings for a frame."""
    from entrep.model.manifest import MANIFEST

    output, (*named, frame) = Output(json, csv), paths
    [source, *more] = [*named, *filter(None, (library, model))] or [options.LIBRARY]
    if more:
        raise EntrepError("Give one library or model, and one frame.")
    if model or (source / MANIFEST).is_file():
        description = entrep.Model.load(source).describe(frame, k)
    else:
        with entrep.Library.open(source) as opened:
            description = opened.describe(frame, k)
    if description.flag:
        note(f"{frame}: is flagged as {description.flag}, so it is not described.")
    elif not description.descriptions and not description.findings:
        note("The model has learnt no descriptions or findings.")
    rows: list[dict[str, object]] = []
    for phrase in description.descriptions:
        rows.append({"kind": "description", "text": " / ".join(phrase.wordings), "score": phrase.score})
    for finding in description.findings:
        text = ", ".join([finding.name, *finding.details])
        rows.append({"kind": "finding", "text": text, "probability": finding.probability})
    output.show(description, ("kind", "text", "score", "probability"), rows)
