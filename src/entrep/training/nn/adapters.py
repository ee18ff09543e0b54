"""LoRA adapters and a head, trained an epoch at a time at each site for federated averaging."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from entrep.fitting.standardise import Standardiser
from entrep.fitting.tasks import Tasks
from entrep.training.export.graphs import ImageGraph, export_backbone
from entrep.training.nn.backbones import load_backbone
from entrep.training.nn.finetune import DROPOUT, batch_loss, draw_epoch
from entrep.training.nn.image_cache import ImageCache
from entrep.training.nn.loop import Stepper, device, seed_epoch
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.pretrained import Pretrained
from entrep.training.recipe import Member


class _Head(nn.Module):
    """It standardises by all sites' features. A batch's own mean would erase a site's only class."""

    def __init__(self, standardise: Standardiser, sizes: Sequence[int]) -> None:
        super().__init__()
        self.mean, self.scale = (nn.Buffer(torch.tensor(v).float()) for v in vars(standardise).values())
        self.drop, self.linear, self.sizes = nn.Dropout(DROPOUT), nn.Linear(len(self.mean), sum(sizes)), sizes

    def forward(self, features: Tensor) -> list[Tensor]:
        return self.linear(self.drop((features - self.mean) / self.scale)).float().split([*self.sizes], dim=1)


class Adapters:
    """`weights` lists the adapters' matrices, and last the head's weight and bias."""

    def __init__(
        self, source: Pretrained, member: Member, standardise: Standardiser, sizes: Sequence[int], seed: int
    ) -> None:
        assert member.tune
        self._source, self._tune, self.backbone = source, member.tune, load_backbone(source, member)
        torch.manual_seed(seed)
        self._unfreezing, self._head = Unfreezing(self.backbone, self._tune), _Head(standardise, sizes)
        self._network = nn.Sequential(self.backbone.channels_last(), self._head).to(device())
        self._stepper = Stepper(self._head, self._unfreezing, self._tune)
        matrices = [parameter for layer, _ in self._unfreezing.groups() for parameter in layer]
        self._trainable = [*matrices, *self._head.parameters()]

    @property
    def weights(self) -> list[np.ndarray]:
        return [parameter.detach().cpu().numpy().copy() for parameter in self._trainable]

    @weights.setter
    def weights(self, arrays: Sequence[np.ndarray]) -> None:
        for parameter, array in zip(self._trainable, arrays, strict=True):
            parameter.data.copy_(torch.tensor(array))

    def train_epoch(
        self, pixels: ImageCache, tasks: Tasks, held_out: np.ndarray, epoch: int, seed: int
    ) -> None:
        seed_epoch((seed,), epoch)
        self._network.train()
        self._unfreezing.begin(epoch)
        rows, first = torch.from_numpy(np.flatnonzero(~held_out)), next(iter(tasks.heads.values()))
        steps = draw_epoch(rows, torch.from_numpy(first.targets[0]), self._tune)
        loss_of = batch_loss(self._network, pixels, tasks, tasks.heads, held_out, self._tune)
        for step, frames in enumerate(steps):
            self._stepper.step(loss_of, frames, epoch + (step + 0.5) / len(steps))

    def export(self) -> ImageGraph:
        """Merge the adapters, which ends their training. No site's frames are at hand to calibrate on."""
        self._network.cpu().eval()
        self._unfreezing.finish()
        return export_backbone(self.backbone, self._source)
