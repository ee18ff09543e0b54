from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import Output, note_report
from entrep.core.progress import note


def run(
    model: options.ModelFolder,
    files: options.Files,
    json: options.Json = False,
    csv: options.Csv = False,
    sheet: options.Sheet = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each class. --json always has them.")
    ] = False,
) -> None:
    """Name each frame's region, and whether it is normal."""
    from entrep.model.predictions import prediction_table

    output = Output(json, csv, sheet)
    predictions = entrep.Model.load(model).classify(files)
    body = {"predictions": predictions, "skipped": predictions.skipped, "report": predictions.report}
    output.show(body, *prediction_table(predictions, probabilities))
    if probabilities and any(p.region and not p.probabilities for p in predictions):
        note("The model is not calibrated, so it gives no probabilities.")
    if predictions.report and not json and predictions.report.files > len(predictions):
        note_report(predictions.report)
    frames = []
    for prediction in predictions:
        percent = f"{prediction.probability:.0%}" if prediction.probability else None
        caption = " ".join(filter(None, (prediction.region, percent, prediction.flag or prediction.type)))
        frames.append((prediction.path, None, caption))
    output.draw("The model's answers", frames)
