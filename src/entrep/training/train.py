"""From a dataset to a model folder."""

from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from entrep.core.atomic import atomic_folder, check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike, digest_of
from entrep.core.labels import LabelSet
from entrep.core.progress import note
from entrep.data.dataset import Dataset
from entrep.data.groups import survey
from entrep.data.read import as_dataset
from entrep.data.splits import folds
from entrep.runtime.manifest import HEADS, MANIFEST, TEXT_ENCODER, TOKENIZER, Manifest, holds_only_a_model
from entrep.runtime.model import Model
from entrep.training.encoders import frozen_image_graph, text_graph
from entrep.training.fit import fit_heads, has_text
from entrep.training.pretrained import locate

_ENCODER = "facebook/dinov2-small"
_TEXT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_EXTRA = ("torch", "transformers", "timm", "onnx", "onnxscript")
_FOLDS = 5
_GOOD_INT8_COSINE = 0.95


def _training_part(data: Dataset, split: str | None) -> Dataset:
    if split is None and len(data.splits) > 1:
        if "train" not in data.splits:
            raise EntrepError(
                f"{data.source}: has the splits {', '.join(data.splits)}. Choose one with --split."
            )
        split = "train"
        note(f'Using the "train" split of {data.source}.')
    return data if split is None else data.split(split)


def train(
    data: Dataset | PathLike,
    out: PathLike,
    *,
    encoder: PathLike | None = None,
    text_encoder: PathLike | None = None,
    labels: PathLike | LabelSet | None = None,
    split: str | None = None,
    seed: int = 0,
) -> Model:
    """Fit heads on a frozen encoder's features, and write the model folder.

    An earlier model in `out` is replaced once the new one is whole.
    """
    if missing := [name for name in _EXTRA if find_spec(name) is None]:
        raise EntrepError(f'Training needs {missing[0]}. In entrep\'s folder, run: pip install ".[train]"')
    if seed < 0:
        raise EntrepError(f"The seed is {seed}; it must be 0 or more.")
    out = Path(out)
    data = _training_part(as_dataset(data, labels), split)
    check_replaceable(out, holds_only_a_model)
    image_source = locate(encoder or _ENCODER)
    found = survey(data)
    data = found.data
    if not data.records:
        raise EntrepError(f"{data.source}: none of its frames can be read")
    text = text_graph(locate(text_encoder or _TEXT_ENCODER, (TOKENIZER,))) if has_text(data) else None
    image = frozen_image_graph(image_source)
    if (cosine := image.info.origin.int8_cosine) < _GOOD_INT8_COSINE:
        note(f"{image_source.name} quantises badly: int8 and fp32 features have a cosine of {cosine:.2f}.")

    # The heads learn from the int8 graph's features, since those are what they will be given.
    fold_of = folds(data.records, found.groups, _FOLDS, seed)
    heads, validation = fit_heads(data, image.features(found), fold_of, text.vectors if text else None)

    files = {image.info.file: image.content, HEADS: heads.to_bytes()}
    if text:
        files |= {TEXT_ENCODER: text.content, TOKENIZER: text.tokenizer}
    manifest = Manifest(
        written_by=f"entrep {version('entrep')}",
        labels=data.labels,
        image_encoders=(image.info,),
        text_encoder=text.origin if text else None,
        files={name: digest_of(content) for name, content in files.items()},
        recipe={"seed": seed, "folds": len(set(fold_of))},
        frames=len(data),
        synthetic=data.synthetic,
        validation=validation,
    )
    with atomic_folder(out, holds_only_a_model) as partial:
        for name, content in (files | {MANIFEST: manifest.model_dump_json(indent=1).encode()}).items():
            (partial / name).write_bytes(content)
    return Model.load(out)
