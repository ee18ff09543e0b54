"""Build a base model: a recipe's pretrained encoders, with no real frame and nobody's labels.

A library makes the rest from a clinic's own frames, without torch. See `fitting/lessons`.
"""

from pathlib import Path

import numpy as np

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike
from entrep.core.labels import DEFAULT_PRESET, LabelSet
from entrep.core.parallel import map_in_order
from entrep.core.progress import track
from entrep.data.phantoms.frames import Case, cases, draw
from entrep.fitting.image_vector import fit_whitening
from entrep.fitting.lessons.unlabelled import SHRINKAGE
from entrep.imaging.camera import SIDE, randomised
from entrep.imaging.field_of_view import field_of_view
from entrep.imaging.quality import DEFAULT_LIMITS
from entrep.inference import Model
from entrep.language.records import folded_words, wordings_of
from entrep.model.encoders import ImageEncoder
from entrep.model.heads.bundle import Heads
from entrep.model.heads.linear import Linear
from entrep.model.manifest import holds_only_a_model
from entrep.training.export.graphs import frozen_image_graph
from entrep.training.plan import Plan
from entrep.training.recipe import DEFAULT_RECIPE

_PHANTOMS_PER_CLASS = 14


def _first_image_vector(encoder: ImageEncoder) -> Linear:
    """Fit one on phantoms. It serves until a library has frames enough for its own."""

    def both_views(numbered: tuple[int, Case]) -> list[np.ndarray]:
        image = draw(numbered[1], size=(SIDE, SIDE))
        view = randomised(image, box := field_of_view(image), numbered[0])
        return [encoder.read(image, box)[0], encoder.read(view, (0, 0, SIDE, SIDE))[0]]

    phantoms = [*enumerate(cases(_PHANTOMS_PER_CLASS, seed=0))]
    features = np.concatenate(
        [*track(map_in_order(both_views, phantoms), len(phantoms), "Encoding phantoms")]
    )
    return fit_whitening(features, np.arange(len(features)).reshape(-1, 2), SHRINKAGE)


def base_model(
    out: PathLike,
    *,
    recipe: PathLike = DEFAULT_RECIPE,
    text_encoder: PathLike | None = None,
    labels: PathLike | LabelSet | None = None,
) -> Model:
    """Write a model folder that may be passed around, and that a PC without torch can teach."""
    out, plan, classes = (
        Path(out),
        Plan(recipe, None, text_encoder, None, 0),
        LabelSet.load(labels or DEFAULT_PRESET),
    )
    check_replaceable(out, holds_only_a_model)
    if any(member.tune for member in plan.recipe.members):
        raise EntrepError(f"{recipe}: fine-tunes an encoder, which needs labels. Use standard or fast.")
    graphs = [frozen_image_graph(source, member) for source, member in plan.members]
    heads = Heads(
        sum(graph.info.width for graph in graphs),
        DEFAULT_LIMITS,
        image=_first_image_vector(ImageEncoder([(graph.content, graph.info.preprocess) for graph in graphs])),
        vocabulary=sorted(folded_words(prompt for label in classes.classes for prompt in wordings_of(label))),
        base=True,
    )
    facts = {"labels": classes, "frames": 0, "synthetic": False, "validation": {}}
    plan.write(out, graphs, plan.text_graph(), heads, {"base": True}, **facts)
    return Model.load(out)
