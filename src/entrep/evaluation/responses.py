"""Turn a model's or a submission's responses on a dataset into one outcome for each query."""

from collections.abc import Mapping
from dataclasses import replace

from entrep.core.errors import EntrepError
from entrep.core.progress import collecting_skipped, silently
from entrep.data.dataset import Dataset
from entrep.data.scan import scan_dataset
from entrep.evaluation.answers import Answers
from entrep.model.engine import Engine, Prediction
from entrep.scoring.judge import Responses, Truth
from entrep.scoring.outcomes import Outcome, class_outcomes, rank_outcomes


def types_of(data: Dataset) -> dict[str, str]:
    return {record.name: record.type for record in data.records if record.type}


def check_scorable(truth: Truth, types: Mapping[str, str], advice: str = "") -> None:
    if not (truth.cls or truth.i2i or truth.t2i or types):
        raise EntrepError(
            f"{truth.source}: has no labels or pairs to score against{advice and f'. {advice}'}"
        )


def group_numbers(data: Dataset) -> dict[str, int]:
    """Number each frame's group. A frame that is not there to be read has only its record's."""
    with silently(), collecting_skipped():
        scanned = scan_dataset(data)
    keys: dict[str, object] = {record.name: record.group or record.name for record in data.records}
    keys |= {r.name: int(group) for r, group in zip(scanned.data.records, scanned.groups, strict=True)}
    numbers: dict[object, int] = {}
    return {name: numbers.setdefault(key, len(numbers)) for name, key in keys.items()}


def model_responses(engine: Engine, truth: Truth, answers: Answers) -> Responses:
    """Rankings are full. A class takes the truth's own name for it."""
    labels, heads, predictions = engine.manifest.labels, engine.heads, answers.predictions()
    own_name = {labels.find(name) or name: name for name in set(truth.cls.values())}
    classes, rankings = {}, {}
    if heads.region:
        classes["cls"] = {
            frame: own_name.get(p.region, p.region) for frame, p in predictions.items() if p.region
        }
    if heads.type:
        classes["type"] = {frame: p.type for frame, p in predictions.items() if p.type}
    if truth.i2i:
        rankings["i2i"] = answers.similar(None)
    if truth.t2i and heads.text:
        rankings["t2i"] = answers.search(None)
    return Responses(classes, rankings)


def outcomes_of(
    responses: Responses, truth: Truth, types: Mapping[str, str], group_of: Mapping[str, int]
) -> list[Outcome]:
    """A text belongs to no patient, so each is a group of its own."""
    outcomes: list[Outcome] = []
    for track, answers in responses.classes.items():
        outcomes += class_outcomes(track, truth.cls if track == "cls" else types, answers, group_of)
    for track, rankings in responses.rankings.items():
        groups = group_of if track == "i2i" else {text: number for number, text in enumerate(truth.t2i)}
        outcomes += rank_outcomes(track, getattr(truth, track), rankings, groups)
    return outcomes


def with_probabilities(outcomes: list[Outcome], predictions: Mapping[str, Prediction]) -> list[Outcome]:
    """Give each class that was answered the model's probability of it."""
    fields = {"cls": "probability", "type": "type_probability"}
    return [
        replace(o, probability=getattr(predictions[o.query], fields[o.track]))
        if o.track in fields and o.answer
        else o
        for o in outcomes
    ]
