"""Fine-tune a backbone on the dataset's labels."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from entrep.data.scan import members_by_key
from entrep.fitting.standardise import Standardiser
from entrep.fitting.tasks import Task, Tasks
from entrep.model.heads.linear import Linear
from entrep.training.facts import History
from entrep.training.nn.augment import Batch, augment
from entrep.training.nn.backbones import Backbone
from entrep.training.nn.image_cache import ImageCache
from entrep.training.nn.loop import Run, device, fit
from entrep.training.nn.losses import focal, organ_loss
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.recipe import Tune

DROPOUT = 0.2


class Head(nn.Module):
    def __init__(self, width: int, sizes: list[int]) -> None:
        super().__init__()
        self.sizes = sizes
        self.norm = nn.BatchNorm1d(width, affine=False)
        self.drop, self.linear = nn.Dropout(DROPOUT), nn.Linear(width, sum(sizes))

    def forward(self, features: Tensor) -> list[Tensor]:
        return self.linear(self.drop(self.norm(features))).float().split(self.sizes, dim=1)

    def arrays(self) -> list[Linear]:
        state = {key: value.numpy() for key, value in self.state_dict().items()}
        std = np.sqrt(state["norm.running_var"] + self.norm.eps)
        standardise = Standardiser(state["norm.running_mean"], std)
        cuts = np.cumsum(self.sizes)[:-1]
        parts = zip(np.split(state["linear.weight"], cuts), np.split(state["linear.bias"], cuts), strict=True)
        return [standardise.then(weight, bias) for weight, bias in parts]


def draw_epoch(rows: Tensor, classes: Tensor, tune: Tune) -> Tensor:
    """Return an epoch's frames, a row a step. Balanced, each class is drawn equally often."""
    if tune.balance:
        _, class_of, counts = classes[rows].unique(return_inverse=True, return_counts=True)
        order = torch.multinomial(1 / counts[class_of], len(rows), replacement=True)
    else:
        order = torch.randperm(len(rows))
    size = min(tune.batch, len(rows))
    return rows[order][: len(rows) // size * size].view(-1, size)


def _targets(heads: dict[str, Task]) -> Tensor:
    return torch.from_numpy(np.stack([task.targets for task in heads.values()], axis=2))


def batch_loss(
    network: nn.Module,
    pixels: ImageCache,
    tasks: Tasks,
    heads: dict[str, Task],
    held_out: np.ndarray,
    tune: Tune,
) -> Callable[[Tensor], Tensor]:
    """Return the function that augments some frames and gives their loss."""
    targets, where = _targets(heads), device()
    labels = [tuple(row) for row in targets[0].tolist()]
    by_label = members_by_key(None if out else label for label, out in zip(labels, held_out, strict=True))

    def classmates(frames: Tensor) -> Tensor:
        choices = [by_label[labels[frame]] for frame in frames.tolist()]
        return pixels.take(torch.tensor([rows[int(torch.randint(len(rows), ()))] for rows in choices]))

    def loss_of(frames: Tensor) -> Tensor:
        can_mirror = torch.from_numpy(tasks.can_mirror)[frames].to(where)
        images, mirrored = pixels.take(frames), torch.zeros_like(can_mirror)
        batch = augment(Batch(images, mirrored, can_mirror, lambda: classmates(frames)), tune.augment)
        truth = targets[batch.mirrored.cpu().long(), frames].to(where).T
        loss = torch.zeros((), device=where)
        for name, logits, target in zip(heads, network(pixels.normalise(batch.pixels)), truth, strict=True):
            weight = tune.descriptions if name == "descriptions" else 1
            loss = loss + weight * focal(logits, target, tune.focal_gamma, tune.smoothing)
            if name == "region" and tune.hierarchy:
                organs = torch.tensor(tasks.organs, device=where)
                loss = loss + tune.hierarchy * organ_loss(logits, target, organs)
        return loss

    return loss_of


def fine_tune(
    backbone: Backbone, pixels: ImageCache, tasks: Tasks, held_out: np.ndarray, tune: Tune, run: Run
) -> tuple[dict[str, Linear], History]:
    """Train on the frames that are not `held_out`. Return each task's head, and the run's history."""
    torch.manual_seed(run.seed[0])
    heads = dict(tasks.heads)
    if tasks.descriptions and tune.descriptions:
        heads["descriptions"] = tasks.descriptions
    targets = _targets(heads)
    rows, where = torch.from_numpy(np.flatnonzero(~held_out)), device()
    head = Head(backbone.width(), [len(task.classes) for task in heads.values()])
    network = nn.Sequential(backbone.channels_last(), head)
    loss_of = batch_loss(network, pixels, tasks, heads, held_out, tune)

    @torch.no_grad()
    def held_out_loss() -> float:
        total = 0.0
        for frames in torch.from_numpy(np.flatnonzero(held_out)).split(tune.batch):
            outputs, truth = network(pixels.normalise(pixels.take(frames))), targets[0, frames].to(where).T
            total += len(frames) * sum(focal(outputs[n], truth[n]).item() for n in range(len(tasks.heads)))
        return total / int(held_out.sum())

    batches, unfreezing = partial(draw_epoch, rows, targets[0, :, 0], tune), Unfreezing(backbone, tune)
    validate = held_out_loss if held_out.any() else None
    history = fit(network, head, unfreezing, tune, run, batches, loss_of, validate)
    return dict(zip(tasks.heads, head.arrays(), strict=False)), history
