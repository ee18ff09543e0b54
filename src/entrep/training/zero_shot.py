"""Build a model from SigLIP 2 and a label set's prompts, with no frames.

It orders frames by organ and by similarity, but names no class and describes nothing: on real frames
its organs were often wrong and its findings little better than chance. See docs/search.md.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from entrep.core.atomic import check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike
from entrep.core.labels import DEFAULT_PRESET, LabelSet
from entrep.core.openmp import openmp_runtimes_clash
from entrep.core.progress import note
from entrep.data.scan import members_by_key
from entrep.imaging.quality import DEFAULT_LIMITS
from entrep.inference import Model
from entrep.language.parser import parser_with
from entrep.language.records import folded_words, wordings_of
from entrep.model.encoders import Graph
from entrep.model.heads.bundle import Heads, Ranking, TextSpace
from entrep.model.heads.concepts import Concepts
from entrep.model.heads.linear import Linear, l2_normalize
from entrep.model.manifest import HEADS, MANIFEST, TEXT_ENCODER, TOKENIZER, holds_only_a_model, write_model
from entrep.training.cache import CACHE_VERSION, cache_folder
from entrep.training.export.graphs import (
    ImageGraph,
    TextGraph,
    calibration_frames,
    frozen_image_graph,
    text_graph,
)
from entrep.training.pretrained import check_training_is_possible, locate
from entrep.training.recipe import Member

ENCODER = "google/siglip2-base-patch16-224"
# SigLIP's cosines lie within a few hundredths of each other, so they are scaled up.
_SCALE = 50.0
_SAME_PATIENT = 0.98


def _organs(labels: LabelSet, image: ImageGraph, text: TextGraph) -> tuple[Linear | None, Concepts]:
    """Set each organ's prompts against the other organs'."""
    parser = parser_with()
    prompts = [wordings_of(label)[0] for label in labels.classes]
    named = ({parser.ontology.organ(c) for c in parser.read(prompt).present} - {None} for prompt in prompts)
    organs = members_by_key(names.pop() if len(names) == 1 else None for names in named)
    if len(organs) < 2:
        return None, Concepts()
    vectors = text.vectors(prompts)
    means = l2_normalize(np.array([vectors[members].mean(axis=0) for members in organs.values()]))
    norm = np.linalg.norm(Graph(image.content)(image.info.preprocess(calibration_frames()[0])))
    weight = (_SCALE / norm * (means - means.mean(axis=0))).astype(np.float32)
    rules = {str(organ): [position] for position, organ in enumerate(organs)}
    return Linear(weight, np.zeros(len(weight), np.float32)), Concepts(1, rules)


def zero_shot(
    out: PathLike, *, encoder: PathLike | None = None, labels: PathLike | LabelSet | None = None
) -> Model:
    """Write a model folder that needs no labelled frames. `encoder` is SigLIP 2 with both encoders."""
    check_training_is_possible(0)
    out, classes = Path(out), LabelSet.load(labels or DEFAULT_PRESET)
    check_replaceable(out, holds_only_a_model)
    source = locate(encoder or ENCODER, (TOKENIZER,))
    if source.settings().get("model_type") != "siglip":
        raise EntrepError(f"{source.name}: not a SigLIP 2 model of a fixed size with both of its encoders")
    image, text = frozen_image_graph(source, Member(encoder=source.name, contrast=False)), text_graph(source)
    identity = Linear(np.eye(image.info.width, dtype=np.float32), np.zeros(image.info.width, np.float32))
    organs, concepts = _organs(classes, image, text)
    heads = Heads(
        image.info.width,
        DEFAULT_LIMITS,
        text=TextSpace(identity, Linear(identity.weight.copy(), identity.bias.copy())),
        findings=organs,
        concepts=concepts,
        ranking=Ranking(same_patient=_SAME_PATIENT, cases=(1, 0, 0), words=(_SCALE, 1, _SCALE / 5)),
        vocabulary=sorted(folded_words(prompt for label in classes.classes for prompt in wordings_of(label))),
        zero_shot=True,
    )
    files = {image.info.file: image.content, HEADS: heads.to_bytes()}
    files |= {TEXT_ENCODER: text.content, TOKENIZER: text.tokenizer}
    write_model(
        out,
        files,
        labels=classes,
        image_encoders=(image.info,),
        text_encoder=text.origin,
        recipe={"zero_shot": source.name},
        frames=0,
        synthetic=False,
        validation={},
    )
    return Model.load(out)


def cached_zero_shot() -> Path:
    """Return the default zero-shot model's folder. Only the first call needs the `train` extra."""
    folder = cache_folder() / f"zero-shot-{CACHE_VERSION}"
    note("No --model was given, so the library uses a zero-shot one. A trained model is much better.")
    if (folder / MANIFEST).is_file():
        return folder
    if not openmp_runtimes_clash():
        zero_shot(folder)
    else:  # This process goes on to index, and may need faiss for that.
        command = [sys.executable, "-P", "-m", "entrep", "zero-shot", "--out", str(folder)]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            raise EntrepError("The zero-shot model could not be built. Give a model with --model.")
    return folder
