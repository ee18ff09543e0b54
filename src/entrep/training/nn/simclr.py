"""SimCLR (Chen and others, 2020) on the last blocks of a pretrained encoder. Ours never mirrors a view."""

from pathlib import Path

import torch
from torch import Tensor, nn

from entrep.core.atomic import atomic_folder
from entrep.training.nn.augment import Batch, augment
from entrep.training.nn.backbones import load_backbone
from entrep.training.nn.finetune import draw_epoch
from entrep.training.nn.image_cache import ImageCache
from entrep.training.nn.loop import Run, fit
from entrep.training.nn.losses import info_nce
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member, Tune

_LAYERS = 3
_TEMPERATURE = 0.1


def pretrain_simclr(
    source: Pretrained, paths: list[Path], epochs: int, seed: int, checkpoint: Path, out: Path
) -> None:
    backbone = load_backbone(source, Member(encoder=source.name))
    frozen = max(0, len(backbone.layers()) - _LAYERS)
    # No mirroring: it would teach the encoder that the two sides are the same.
    tune = Tune(epochs=epochs, learning_rate=5e-5, frozen_layers=frozen, augment=("affine", "jitter", "blur"))
    torch.manual_seed(seed)
    width = backbone.width()
    head = nn.Sequential(nn.Linear(width, 256), nn.BatchNorm1d(256), nn.GELU(), nn.Linear(256, 128))
    network, pixels = nn.Sequential(backbone.channels_last(), head), ImageCache(paths, backbone.preprocess)

    def loss_of(rows: Tensor) -> Tensor:
        twice = pixels.take(rows.repeat(2))
        never = twice.new_zeros(len(twice), dtype=torch.bool)
        views = augment(Batch(twice, never, never, lambda: twice), tune.augment).pixels
        first, second = network(pixels.normalise(views)).float().chunk(2)
        return info_nce(first, second, _TEMPERATURE)

    rows, run = torch.arange(len(paths)), Run("Adapting", (seed,), checkpoint, epochs)
    fit(network, head, Unfreezing(backbone, tune), tune, run, lambda: draw_epoch(rows, rows, tune), loss_of)
    with atomic_folder(out) as partial:
        backbone.save(partial, source)
        licence = f"license: {source.licence}\n" if source.licence else ""
        base = f"{source.name} at {source.revision}" if source.revision else source.name
        card = f"---\n{licence}---\n{base}, adapted by entrep to {len(paths)} unlabelled frames.\n"
        (partial / "README.md").write_text(card, encoding="utf-8")
