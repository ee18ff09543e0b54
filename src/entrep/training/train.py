"""From a dataset to a model folder."""

from importlib.metadata import version
from pathlib import Path

import tomli_w

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike, digest_of
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.core.textfiles import read_toml
from entrep.data.dataset import Dataset
from entrep.data.groups import survey
from entrep.data.read import as_dataset
from entrep.data.splits import folds
from entrep.fitting.text import has_text
from entrep.fitting.threads import one_blas_thread
from entrep.language.ontology import Ontology, built_in
from entrep.language.parser import Parser
from entrep.runtime.manifest import (
    HEADS,
    ONTOLOGY,
    TEXT_ENCODER,
    TOKENIZER,
    ImageEncoderInfo,
    Manifest,
    holds_only_a_model,
    write_model,
)
from entrep.runtime.model import Model
from entrep.training.encoders import ImageGraph, text_graph
from entrep.training.fit import fit_heads
from entrep.training.members import train_member
from entrep.training.pretrained import check_training_is_possible, locate
from entrep.training.recipe import load_recipe
from entrep.training.tasks import tasks_of

_GOOD_INT8_COSINE = 0.95


def training_part(data: Dataset, split: str | None) -> Dataset:
    if split is None and len(data.splits) > 1:
        if "train" not in data.splits:
            raise EntrepError(
                f"{data.source}: has the splits {', '.join(data.splits)}. Choose one with --split."
            )
        split = "train"
        note(f'Using the "train" split of {data.source}.')
    return data if split is None else data.split(split)


def _name_graphs(graphs: list[ImageGraph]) -> tuple[dict[str, bytes], tuple[ImageEncoderInfo, ...]]:
    """Give each distinct graph a file. A mirrored view shares its plain view's."""
    names: dict[bytes, str] = {}
    for graph in graphs:
        origin = graph.info.origin
        if graph.content not in names and origin.int8_cosine < _GOOD_INT8_COSINE:
            note(f"{origin.name} quantises badly: int8 and fp32 have a cosine of {origin.int8_cosine:.2f}.")
        names.setdefault(graph.content, f"image-{len(names)}.onnx" if names else "image.onnx")
    infos = tuple(graph.info.model_copy(update={"file": names[graph.content]}) for graph in graphs)
    return {name: content for content, name in names.items()}, infos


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

    An earlier model in `out` is replaced once the new one is whole. After a kill, the same call goes
    on from the last finished epoch.
    """
    check_training_is_possible(seed)
    out, plan = Path(out), load_recipe(recipe)
    extension = {} if ontology is None else read_toml(Path(ontology))
    parser = Parser(Ontology([built_in(), (ontology, extension)]))
    data = training_part(as_dataset(data, labels), split)
    check_replaceable(out, holds_only_a_model)
    wanted = [*(member.encoder for member in plan.members[:-1]), encoder or plan.members[-1].encoder]
    # Vectors come from the first member, and a frozen one's are not fitted to the training frames.
    members = sorted(zip(map(locate, wanted), plan.members, strict=True), key=lambda pair: bool(pair[1].tune))
    found = survey(data)
    data = found.data
    if not data.records:
        raise EntrepError(f"{data.source}: none of its frames can be read")
    text = text_graph(locate(text_encoder or plan.text_encoder, (TOKENIZER,))) if has_text(data) else None

    tasks, fold_of = tasks_of(data), folds(data.records, found.groups, plan.folds, seed)
    with one_blas_thread():
        trained = [train_member(source, member, found, tasks, fold_of, seed) for source, member in members]
        encode, frozen = text.vectors if text else None, not members[0][1].tune
        heads, validation = fit_heads(found, tasks, trained, fold_of, parser, encode, frozen)

    files, infos = _name_graphs([view.graph for member in trained for view in member.views])
    files[HEADS] = heads.to_bytes()
    if extension:
        files[ONTOLOGY] = tomli_w.dumps(extension).encode()
    resolved = {
        "seed": seed,
        "folds": len(set(fold_of)),
        "members": [member.model_dump(mode="json") | {"encoder": source.name} for source, member in members],
    }
    if text:
        files |= {TEXT_ENCODER: text.content, TOKENIZER: text.tokenizer}
    manifest = Manifest(
        written_by=f"entrep {version('entrep')}",
        labels=data.labels,
        image_encoders=infos,
        text_encoder=text.origin if text else None,
        files={name: digest_of(content) for name, content in files.items()},
        recipe=resolved,
        frames=len(data),
        synthetic=data.synthetic,
        validation=validation,
    )
    write_model(out, manifest, files)
    return Model.load(out)
