"""Knowledge distillation on a teacher's probabilities and vectors. Ours has no softmax temperature.

Left to the targets alone, a student maps any picture onto one of the classes, and so cannot flag it. As in
learning without forgetting (Li and Hoiem, 2016), it is also held near its own pretrained features.
"""

import copy
from collections.abc import Callable, Mapping

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from entrep.model.heads.linear import Linear
from entrep.training.facts import History
from entrep.training.nn.augment import Batch, augment
from entrep.training.nn.backbones import Backbone
from entrep.training.nn.finetune import Head, draw_epoch
from entrep.training.nn.image_cache import ViewCache
from entrep.training.nn.loop import Run, device, fit
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.recipe import Tune

# Each is views × frames × values.
_Targets = Mapping[str, np.ndarray]
_DRIFT_WEIGHT = 1.5
_GENERATED_PER_BATCH = 2
_LEAVES = 60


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


def _dead_leaves(count: int, size: int) -> Tensor:
    """Overlapping discs, which have the edges and scales of photographs (Baradad and others, 2021)."""
    axis, pictures = torch.linspace(0, 1, size), torch.rand(count, 3, 1, 1)
    for leaf in range(_LEAVES):
        x, y = torch.rand(2, count, 1, 1, 1)
        inside = torch.hypot(axis - x, axis[:, None] - y) < (leaf + 1) ** -0.75
        pictures = torch.where(
            inside, torch.rand(count, 1, 1, 1).lerp(torch.rand(count, 3, 1, 1), 0.5), pictures
        )
    return pictures


def distil_backbone(
    backbone: Backbone, pixels: ViewCache, targets: _Targets, held_out: np.ndarray, tune: Tune, run: Run
) -> tuple[dict[str, Linear], History]:
    """Return a head for each target. An epoch shows each frame once, in one of its views."""
    torch.manual_seed(run.seed[0])
    tensors = {name: torch.from_numpy(array).float().flatten(0, 1) for name, array in targets.items()}
    rows, where = torch.from_numpy(np.flatnonzero(~held_out)), device()
    head = Head(backbone.width(), [target.shape[1] for target in tensors.values()])
    network = nn.Sequential(backbone.channels_last(), head)
    pretrained = copy.deepcopy(backbone).eval().to(where)

    def loss_of(frames: Tensor) -> Tensor:
        shown = frames + len(held_out) * torch.randint(len(targets["image"]), frames.shape)
        # Mirror images are among the views, with targets of their own.
        images, never = pixels.take(shown), torch.zeros(len(frames), dtype=torch.bool, device=where)
        batch = augment(Batch(images, never, never, lambda: images), tune.augment)
        generated = _dead_leaves(_GENERATED_PER_BATCH, backbone.preprocess.size).to(where)
        inputs = pixels.normalise(torch.cat([batch.pixels, generated]))
        with torch.no_grad():
            before = pretrained(inputs).float()
        # Batch normalisation keeps its pretrained statistics, or the features would drift at once.
        features = backbone.eval()(inputs)
        drift = functional.mse_loss(features.float(), before) / before.var(dim=0).mean()
        outputs = zip(tensors, head(features[: len(frames)]), strict=True)
        losses = [_LOSSES[name](output, tensors[name][shown].to(where)) for name, output in outputs]
        return torch.stack(losses).sum() + _DRIFT_WEIGHT * drift

    unfreezing = Unfreezing(backbone, tune)
    history = fit(network, head, unfreezing, tune, run, lambda: draw_epoch(rows, rows, tune), loss_of)
    return dict(zip(tensors, head.arrays(), strict=True)), history
