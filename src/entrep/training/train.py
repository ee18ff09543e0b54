"""From a dataset to a model folder."""

from pathlib import Path

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.read import as_dataset
from entrep.data.scan import scan_dataset
from entrep.data.splits import folds
from entrep.fitting.heads import fit_heads
from entrep.fitting.solver import one_blas_thread
from entrep.fitting.tasks import tasks_of
from entrep.fitting.text_search import has_text
from entrep.inference import Model
from entrep.model.manifest import TOKENIZER, holds_only_a_model
from entrep.training.export.graphs import quality_limits, text_graph
from entrep.training.members import member_logits, train_member
from entrep.training.plan import Plan
from entrep.training.pretrained import locate


def training_split(data: Dataset, split: str | None) -> Dataset:
    if split is None and len(data.splits) > 1:
        if "train" not in data.splits:
            names = ", ".join(data.splits)
            raise EntrepError(f"{data.source}: has the splits {names}. Choose one with --split.")
        split = "train"
        note(f'Using the "train" split of {data.source}.')
    return data if split is None else data.split(split)


def train(
    data: Dataset | PathLike,
    out: PathLike,
    *,
    recipe: PathLike = "fast",
    encoder: PathLike | None = None,
    text_encoder: PathLike | None = None,
    labels: PathLike | LabelSet | None = None,
    ontology: PathLike | None = None,
    split: str | None = None,
    seed: int = 0,
) -> Model:
    """Train by a recipe, and write the model folder. `encoder` replaces the recipe's last one.

    An earlier model in `out` is replaced once the new one is complete. After a kill, the same call goes
    on from the last finished epoch.
    """
    out, plan = Path(out), Plan(recipe, encoder, text_encoder, ontology, seed)
    data = training_split(as_dataset(data, labels), split)
    check_replaceable(out, holds_only_a_model)
    members = plan.members
    scanned = scan_dataset(data)
    data = scanned.data
    if not data.records:
        raise EntrepError(f"{data.source}: none of its frames can be read")
    text = text_graph(locate(plan.text_encoder, (TOKENIZER,))) if has_text(data) else None

    tasks, fold_of = tasks_of(data), folds(data.records, scanned.groups, plan.recipe.folds, seed)
    with one_blas_thread():
        trained = [train_member(source, member, scanned, tasks, fold_of, seed) for source, member in members]
        encode, frozen = text.vectors if text else None, not members[0][1].tune
        logits = {name: member_logits(trained, name, task) for name, task in tasks.heads.items()}
        graph, limits = trained[0].views[0].graph, quality_limits(scanned)
        heads, validation = fit_heads(
            scanned, tasks, logits, graph, limits, fold_of, plan.parser, encode, frozen
        )

    plan.write(
        out,
        [view.graph for member in trained for view in member.views],
        text,
        heads,
        {"folds": len(set(fold_of))},
        labels=data.labels,
        frames=len(data),
        synthetic=data.synthetic,
        validation=validation,
    )
    return Model.load(out)
