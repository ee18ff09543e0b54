"""Knowledge distillation on a teacher's probabilities and vectors. Ours has no softmax temperature."""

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

# Each is 2 × frames × values: for the frame, and for its mirror image.
_Targets = Mapping[str, np.ndarray]


def _cosine_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    return 1 - functional.cosine_similarity(outputs, targets).mean()


def _class_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy with soft targets. A row of zeros adds nothing."""
    return -(targets * logits.log_softmax(dim=1)).sum() / targets.sum().clamp(min=1)


_LOSSES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "region": _class_loss,
    "type": _class_loss,
    "findings": functional.binary_cross_entropy_with_logits,
    "image": _cosine_loss,
    "text": _cosine_loss,
}


def distil_backbone(
    backbone: Backbone, pixels: ImageCache, targets: _Targets, held_out: np.ndarray, tune: Tune, run: Run
) -> dict[str, Linear]:
    """Return a head for each target."""
    torch.manual_seed(run.seed[0])
    tensors = {name: torch.from_numpy(array).float() for name, array in targets.items()}
    rows, where = torch.from_numpy(np.flatnonzero(~held_out)), device()
    head = Head(backbone.width(), [target.shape[2] for target in tensors.values()])
    network = nn.Sequential(backbone.channels_last(), head)

    def loss_of(frames: Tensor) -> Tensor:
        images, always = pixels.take(frames), torch.ones(len(frames), dtype=torch.bool, device=where)
        batch = augment(Batch(images, ~always, always, lambda: images), tune.augment)
        outputs = zip(tensors, network(pixels.normalise(batch.pixels)), strict=True)
        views = batch.mirrored.cpu().long()
        losses = [_LOSSES[name](output, tensors[name][views, frames].to(where)) for name, output in outputs]
        return torch.stack(losses).sum()

    fit(network, head, Unfreezing(backbone, tune), tune, run, lambda: draw_epoch(rows, rows, tune), loss_of)
    return dict(zip(tensors, head.arrays(), strict=True))
