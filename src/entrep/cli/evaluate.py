import entrep
from entrep.cli import options
from entrep.cli.output import Output


def run(
    model: options.ModelFolder,
    data: options.Data,
    split: options.Split = None,
    labels: options.Labels = None,
    report: options.Report = None,
    json: options.Json = False,
    csv: options.Csv = False,
) -> None:
    """Score a model's full rankings on labelled frames."""
    Output(json, csv).scores(entrep.evaluate(model, data, split=split, labels=labels, report=report))
