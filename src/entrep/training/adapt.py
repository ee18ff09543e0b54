"""Adapt a pretrained encoder to unlabelled frames: two augmented views of one frame must find each other."""

import json
from collections.abc import Sequence
from pathlib import Path

from entrep.core.atomic import atomic_folder, check_replaceable
from entrep.core.errors import EntrepError
from entrep.core.files import PathLike, digest_of, find_frames, read_bytes
from entrep.core.parallel import map_files
from entrep.imaging.decode import decode
from entrep.runtime.model import Files
from entrep.training.cache import CACHE_VERSION, checkpoint_path
from entrep.training.pretrained import Pretrained, check_training_is_possible, locate
from entrep.training.recipe import Member, Tune, load_recipe

_LEAST_FRAMES = 8
_LAYERS = 3
_TEMPERATURE = 0.1


def _distinct(paths: Sequence[Path]) -> dict[str, Path]:
    """Copies would be each other's false negatives."""

    def digest(path: Path) -> str:
        content = read_bytes(path)
        decode(content, path)
        return digest_of(content)

    return dict(sorted((own, path) for path, own in map_files(digest, paths, "Reading frames", [])))


def _train(
    source: Pretrained, paths: list[Path], epochs: int, seed: int, checkpoint: Path, out: Path
) -> None:
    import torch
    from torch import Tensor, nn

    from entrep.training.augment import Batch, augment
    from entrep.training.backbones import load_backbone
    from entrep.training.finetune import draw_epoch
    from entrep.training.loop import Run, fit
    from entrep.training.losses import pair_loss
    from entrep.training.pixels import Pixels
    from entrep.training.unfreezing import Unfreezing

    backbone = load_backbone(source, Member(encoder=source.name))
    # No mirroring: it would teach the encoder that the two sides are the same.
    tune = Tune(
        epochs=epochs,
        learning_rate=5e-5,
        frozen_layers=max(0, len(backbone.layers()) - _LAYERS),
        augment=("affine", "jitter", "blur"),
    )
    torch.manual_seed(seed)
    head = nn.Sequential(
        nn.Linear(backbone.width(), 256), nn.BatchNorm1d(256), nn.GELU(), nn.Linear(256, 128)
    )
    network, pixels = nn.Sequential(backbone.channels_last(), head), Pixels(paths, backbone.preprocess)

    def loss_of(rows: Tensor) -> Tensor:
        twice = pixels.take(rows.repeat(2))
        never = twice.new_zeros(len(twice), dtype=torch.bool)
        with torch.autocast(twice.device.type, enabled=False):
            views = augment(Batch(twice, never, never, lambda: twice), tune.augment).pixels
        first, second = network(pixels.normalise(views)).float().chunk(2)
        return pair_loss(first, second, _TEMPERATURE)

    rows, run = torch.arange(len(paths)), Run("Adapting", (seed,), checkpoint, epochs)
    fit(network, head, Unfreezing(backbone, tune), tune, run, lambda: draw_epoch(rows, rows, tune), loss_of)
    with atomic_folder(out) as partial:
        backbone.save(partial, source)
        licence = f"license: {source.licence}\n" if source.licence else ""
        card = f"---\n{licence}---\n{source.name}, adapted by entrep to {len(paths)} unlabelled frames.\n"
        (partial / "README.md").write_text(card, encoding="utf-8")


def adapt(
    files: Files, out: PathLike, *, encoder: PathLike | None = None, epochs: int = 10, seed: int = 0
) -> Path:
    """Write a folder of adapted weights, which `train` takes as an encoder."""
    check_training_is_possible(seed)
    if epochs < 1:
        raise EntrepError(f"epochs is {epochs}; it must be at least 1.")
    out = Path(out)
    check_replaceable(out)
    frames = _distinct(find_frames(files))
    if len(frames) < _LEAST_FRAMES:
        raise EntrepError(
            f"Adapting needs at least {_LEAST_FRAMES} different frames, and found {len(frames)}."
        )
    source = locate(encoder or load_recipe("fast").members[0].encoder)
    checkpoint = checkpoint_path(json.dumps(["adapt", CACHE_VERSION, source.digest, [*frames], epochs, seed]))
    _train(source, [*frames.values()], epochs, seed, checkpoint, out)
    checkpoint.unlink()
    return out
