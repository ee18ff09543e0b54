"""Train a small network to give a teacher's answers."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from entrep.model.heads.linear import Linear
from entrep.training.nn.augment import Batch, augment
from entrep.training.nn.backbones import Backbone
from entrep.training.nn.finetune import Head, draw_epoch
from entrep.training.nn.image_cache import ImageCache
from entrep.training.nn.loop import Run, device, fit
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.recipe import Tune


def _cosine_loss(outputs: Tensor, wanted: Tensor) -> Tensor:
    return 1 - functional.cosine_similarity(outputs, wanted).mean()


def _class_loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """A frame whose chances are all zero teaches nothing."""
    return -(wanted * logits.log_softmax(dim=1)).sum() / wanted.sum().clamp(min=1)


_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "region": _class_loss,
    "type": _class_loss,
    "findings": functional.binary_cross_entropy_with_logits,
    "image": _cosine_loss,
    "text": _cosine_loss,
}


def distil_backbone(
    backbone: Backbone,
    pixels: ImageCache,
    targets: Mapping[str, np.ndarray],
    held: np.ndarray,
    tune: Tune,
    run: Run,
) -> dict[str, Linear]:
    """Each target is 2 × frames × values: for the frame, and for its mirror image. Return a head for each."""
    torch.manual_seed(run.seed[0])
    wanted = {name: torch.from_numpy(own).float() for name, own in targets.items()}
    rows, where = torch.from_numpy(np.flatnonzero(~held)), device()
    head = Head(backbone.width(), [own.shape[2] for own in wanted.values()])
    network = nn.Sequential(backbone.channels_last(), head)

    def loss_of(frames: Tensor) -> Tensor:
        taken, always = pixels.take(frames), torch.ones(len(frames), dtype=torch.bool, device=where)
        with torch.autocast(where.type, enabled=False):
            batch = augment(Batch(taken, ~always, always, lambda: taken), tune.augment)
        pairs = zip(wanted.items(), network(pixels.normalise(batch.pixels)), strict=True)
        views = batch.mirrored.cpu().long()
        return torch.stack(
            [_LOSSES[name](out, own[views, frames].to(where)) for (name, own), out in pairs]
        ).sum()

    def batches() -> Tensor:
        return draw_epoch(rows, rows, tune)

    fit(network, head, Unfreezing(backbone, tune), tune, run, batches, loss_of)
    return dict(zip(wanted, head.arrays(), strict=True))
