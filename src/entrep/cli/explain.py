from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import entrep
from entrep.cli import options
from entrep.cli.output import PREDICTION_COLUMNS, Output
from entrep.core.progress import note


def run(
    model: options.ModelFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="The frame to explain.")],
    out: Annotated[Path, Option("--out", help="The PNG or JPEG file to draw.")] = Path("explanation.png"),
    head: Annotated[str, Option("--head", help="The answer to explain: region or type.")] = "region",
    json: options.Json = False,
) -> None:
    """Draw where the model looked."""
    from entrep.imaging.contact_sheet import check_drawing_path, save_drawing

    check_drawing_path(out)
    explanation = entrep.Model.load(model).explain(file, head=head)
    save_drawing(explanation.picture, out)
    body = {"prediction": explanation.prediction, "evidence": explanation.evidence}
    Output(json).show(body, PREDICTION_COLUMNS, [asdict(explanation.prediction)])
    note(f"Drew {out}. Yellow marks the parts whose hiding most weakens the answer.")
