from dataclasses import asdict

import entrep
from entrep.cli import options
from entrep.cli.output import PREDICTION, Output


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
    output.show(
        {"predictions": predictions, "skipped": predictions.skipped}, PREDICTION, [*map(asdict, predictions)]
    )
    captions = [
        " ".join(
            filter(None, (p.region, f"{p.probability:.0%}" if p.probability else None, p.flag or p.type))
        )
        for p in predictions
    ]
    output.draw(
        "The model's answers", [(p.path, None, text) for p, text in zip(predictions, captions, strict=True)]
    )
