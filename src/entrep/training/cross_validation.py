"""Grouped cross-validation of a whole recipe. Each fold trains as `train` does, and is scored alone."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike
from entrep.core.labels import LabelSet
from entrep.core.progress import note, without_repeats
from entrep.data.dataset import Dataset, subset
from entrep.data.read import DatasetLike, as_dataset
from entrep.data.scan import ScannedDataset
from entrep.data.splits import folds as grouped_folds
from entrep.data.training_set import training_set
from entrep.data.truth import truth_of
from entrep.evaluation.answers import Answers
from entrep.evaluation.figures import estimates
from entrep.evaluation.folds import CrossValidation, holds_only_results, write_results
from entrep.evaluation.label_errors import (
    FrameProbabilities,
    frame_probabilities,
    suspect_labels,
    unchecked_labels,
)
from entrep.evaluation.responses import (
    check_scorable,
    model_responses,
    outcomes_of,
    types_of,
    with_probabilities,
)
from entrep.inference import engine_of
from entrep.model.engine import Engine
from entrep.scoring.outcomes import Outcome
from entrep.training.plan import Plan
from entrep.training.recipe import DEFAULT_RECIPE
from entrep.training.train import train

POOLED = "all folds"


def _held_out_masks(scanned: ScannedDataset, folds: int, by_device: bool, seed: int) -> dict[str, np.ndarray]:
    data = scanned.data
    if by_device:
        devices = np.array([record.device or "" for record in data.records])
        if len(names := sorted(set(devices.tolist()) - {""})) < 2:
            raise EntrepError(f"{data.source}: names fewer than two devices. Give it a Device column.")
        if unnamed := int((devices == "").sum()):
            note(f"Frames without a device are only trained on: {unnamed}.")
        return {name: devices == name for name in names}
    if (groups := len(set(scanned.groups))) < folds:
        raise EntrepError(f"{data.source}: has too few groups of frames for {folds} folds: {groups}")
    fold_of = grouped_folds(data.records, scanned.groups, folds, seed)
    return {f"fold {fold + 1}": fold_of == fold for fold in range(folds)}


def _part(data: Dataset, mask: np.ndarray) -> Dataset:
    """The records lose their splits, or training would choose among those again."""
    part = subset(data, {record.path for record, kept in zip(data.records, mask, strict=True) if kept})
    return replace(part, records=tuple(replace(record, split=None) for record in part.records))


def _parts(
    scanned: ScannedDataset, masks: Mapping[str, np.ndarray]
) -> Iterator[tuple[str, Dataset, Dataset]]:
    """Yield each fold's name, training frames and held-out frames."""
    for name, held_out in masks.items():
        # A patient who was also seen with another device is not trained on either.
        training = ~np.isin(scanned.groups, scanned.groups[held_out])
        if not training.any():
            raise EntrepError(
                f'{scanned.data.source}: every group has a frame of "{name}", so none is left to train on'
            )
        yield name, _part(scanned.data, training), _part(scanned.data, held_out)


def _score_fold(
    engine: Engine, fold: str, held_out: Dataset, whole: Dataset, group_of: Mapping[str, int]
) -> tuple[list[Outcome], list[FrameProbabilities]]:
    truth, answers = truth_of(held_out), Answers(engine, held_out)
    if whole.text_pairs and not held_out.text_pairs:
        truth = replace(truth, t2i={})  # Its descriptions would stand in, and they are another task.
    if engine.heads.region and (unseen := set(truth.cls.values()) - set(engine.heads.region.classes)):
        note(f"Only {fold} has {', '.join(sorted(unseen))}. Those frames count as wrong.")
    outcomes = outcomes_of(model_responses(engine, truth, answers), truth, types_of(held_out), group_of)
    features = answers.features()
    readable = (record for record in held_out.records if record.name in features)
    return (
        [replace(outcome, fold=fold) for outcome in with_probabilities(outcomes, answers.predictions())],
        [frame_probabilities(record, fold, engine.heads, features[record.name]) for record in readable],
    )


def _one_group_per_text(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """A text that several folds ask is one query asked again, not a new one."""
    numbers: dict[str, int] = {}
    return [
        replace(o, group=numbers.setdefault(o.query, len(numbers))) if o.track == "t2i" else o
        for o in outcomes
    ]


def cross_validate(
    data: DatasetLike,
    out: PathLike | None = None,
    *,
    folds: int = 5,
    by_device: bool = False,
    recipe: PathLike = DEFAULT_RECIPE,
    encoder: PathLike | None = None,
    text_encoder: PathLike | None = None,
    labels: PathLike | LabelSet | None = None,
    ontology: PathLike | None = None,
    split: str | Sequence[str] | None = None,
    seed: int = 0,
) -> CrossValidation:
    """Train and score on grouped, stratified folds, or with `by_device` leave out each device in turn.

    It uses the frames that `train` would. The models are not kept. `out` gets the tables and a report.
    """
    if isinstance(folds, bool) or not isinstance(folds, int) or folds < 2:
        raise EntrepError(f"folds must be a whole number, 2 or more, not {folds!r}")
    if out is not None:
        check_replaceable(Path(out), holds_only_results)
    Plan(recipe, encoder, text_encoder, ontology, seed)  # Refuses bad settings before any frame is read.
    scanned = training_set([as_dataset(data, labels)], [split] if isinstance(split, str) else split or [])
    data = scanned.data
    check_scorable(truth_of(data), types_of(data))
    group_of = {record.name: int(group) for record, group in zip(data.records, scanned.groups, strict=True)}
    parts = list(_parts(scanned, _held_out_masks(scanned, folds, by_device, seed)))
    by_fold: dict[str, list[Outcome]] = {}
    frames: list[FrameProbabilities] = []
    with without_repeats(), tempfile.TemporaryDirectory(prefix="entrep-") as scratch:
        for number, (name, training, held_out) in enumerate(parts, 1):
            sizes = f"{len(held_out)} frames, with {len(training)} to train on"
            note(f"Holding out {name} ({number} of {len(parts)}): {sizes}.")
            model = train(
                training,
                Path(scratch, "model"),
                recipe=recipe,
                encoder=encoder,
                text_encoder=text_encoder,
                ontology=ontology,
                seed=seed,
            )
            by_fold[name], probabilities = _score_fold(engine_of(model), name, held_out, data, group_of)
            frames += probabilities
    pooled = _one_group_per_text([outcome for outcomes in by_fold.values() for outcome in outcomes])
    given = {"recipe": recipe, "encoder": encoder, "text_encoder": text_encoder, "ontology": ontology}
    result = CrossValidation(
        settings={key: Path(value).name for key, value in given.items() if value}
        | {"seed": seed, "by_device": by_device},
        folds=tuple(by_fold),
        figures=tuple(estimates(by_fold | {POOLED: pooled}, paired=False)),
        outcomes=tuple(pooled),
        frames=tuple(frames),
        suspects=tuple(suspect_labels(frames)),
        caveats=unchecked_labels(frames),
        synthetic=data.synthetic,
    )
    if out is not None:
        write_results(Path(out), result, data.source)
    return result
