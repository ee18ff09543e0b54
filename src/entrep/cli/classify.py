from dataclasses import asdict

import entrep
from entrep.cli import options
from entrep.cli.output import PREDICTION_COLUMNS, Output, note_report


def run(
    model: options.ModelFolder,
    files: options.Files,
    json: options.Json = False,
    csv: options.Csv = False,
    sheet: options.Sheet = None,
) -> None:
    """Name each frame's region, and whether it is normal."""
    output = Output(json, csv, sheet)
    predictions = entrep.Model.load(model).classify(files)
    body = {"predictions": predictions, "skipped": predictions.skipped, "report": predictions.report}
    output.show(body, PREDICTION_COLUMNS, [*map(asdict, predictions)])
    if predictions.report and not json and predictions.report.files > len(predictions):
        note_report(predictions.report)
    frames = []
    for prediction in predictions:
        percent = f"{prediction.probability:.0%}" if prediction.probability else None
        caption = " ".join(filter(None, (prediction.region, percent, prediction.flag or prediction.type)))
        frames.append((prediction.path, None, caption))
    output.draw("The model's answers", frames)
