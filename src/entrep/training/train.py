"""From a dataset to a model folder."""

from collections.abc import Sequence
from pathlib import Path

from entrep.core.atomic import check_replaceable
from entrep.core.files import PathLike
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.read import DatasetLike, as_datasets
from entrep.data.splits import folds
from entrep.data.training_set import training_set
from entrep.fitting.devices import confounding_warnings, device_figures
from entrep.fitting.finding_patches import Patches
from entrep.fitting.heads import fit_heads
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.tasks import tasks_of
from entrep.fitting.text_search import has_text
from entrep.fitting.views import AS_TAKEN, ViewFeatures
from entrep.inference import Model
from entrep.model.manifest import holds_only_a_model
from entrep.training.facts import training_facts
from entrep.training.features import quality_limits
from entrep.training.members import member_logits, train_frozen, train_tuned
from entrep.training.plan import Plan
from entrep.training.recipe import DEFAULT_RECIPE


def training_split(data: Dataset, split: str | None) -> Dataset:
    """Return the readable frames of one split, with the labels of their copies."""
    return training_set([data], [] if split is None else [split]).data


def train(
    data: DatasetLike | Sequence[DatasetLike],
    out: PathLike,
    *,
    recipe: PathLike = DEFAULT_RECIPE,
    encoder: PathLike | None = None,
    text_encoder: PathLike | None = None,
    labels: PathLike | LabelSet | None = None,
    ontology: PathLike | None = None,
    split: str | Sequence[str] | None = None,
    seed: int = 0,
) -> Model:
    """Train by a recipe, and write the model folder. `encoder` replaces its main encoder.

    An encoder is a hub name, a folder of weights, or an ONNX file.
    `data` and `split` may each be a list. Copies of one picture share their labels, and are used once.
    An earlier model in `out` is replaced once the new one is complete. After a kill, the same call goes
    on from the last finished epoch.
    """
    out, plan = Path(out), Plan(recipe, encoder, text_encoder, ontology, seed)
    splits = [split] if isinstance(split, str) else split or []
    check_replaceable(out, holds_only_a_model)
    frozen = [(source, member) for source, member in plan.members if not member.tune]
    scanned = training_set(as_datasets(data, labels), splits)
    data = scanned.data
    text = plan.text_graph() if has_text(data) else None

    tasks, fold_of = tasks_of(data), folds(data.records, scanned.groups, plan.recipe.folds, seed)
    for warning in confounding_warnings(data.records):
        note(warning)
    with one_blas_thread():
        trained = [train_tuned(*pair, scanned, tasks, fold_of, seed) for pair in plan.tuned]
        if frozen:
            first, views = train_frozen(frozen, plan.recipe, scanned, tasks, fold_of, seed)
            trained.insert(0, first)
        else:
            first, views = trained[0], ViewFeatures.of(trained[0].views[0].stack, scanned, [AS_TAKEN])
        logits = {name: member_logits(trained, name, task) for name, task in tasks.heads.items()}
        stack, limits, encode = first.views[0].stack, quality_limits(scanned), text.vectors if text else None
        patches = Patches(first.tokens, first.patch_pooling, seed)
        heads, validation = fit_heads(
            scanned, tasks, logits, stack, views, limits, fold_of, plan.parser, encode, bool(frozen), patches
        )
    if first.out_of_device is not None:
        validation |= device_figures(data.records, tasks, first.out_of_device)
    plan.write(
        out,
        [graph for member in trained for view in member.views for graph in view.stack.graphs],
        text,
        heads,
        {"folds": len(set(fold_of))},
        labels=data.labels,
        frames=len(data),
        synthetic=data.synthetic,
        validation=validation,
        training=training_facts(
            scanned,
            learning_curves=first.learning_curves,
            losses=[member.losses for member in trained if member.losses],
        ),
    )
    return Model.load(out)
