"""Gradual unfreezing, layer-wise learning-rate decay, and LoRA. Ours adapts convolutions too."""

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from entrep.training.nn.backbones import Backbone
from entrep.training.recipe import Tune


class _Lora(nn.Module):
    """LoRA: a weight plus the product of two thin matrices, which starts at zero."""

    def __init__(self, weight: Tensor, rank: int) -> None:
        super().__init__()
        inputs = weight[0].numel()
        self.down = nn.Parameter(torch.randn(rank, inputs) / inputs**0.5)
        self.up = nn.Parameter(torch.zeros(len(weight), rank))

    def forward(self, weight: Tensor) -> Tensor:
        return weight + (self.up @ self.down).view(weight.shape)


def _adapters(backbone: Backbone, layer: list[nn.Parameter], rank: int) -> list[nn.Parameter]:
    layer_ids = {id(parameter) for parameter in layer}
    added: list[nn.Parameter] = []
    for module in list(backbone.modules()):
        if isinstance(module, nn.Linear | nn.Conv2d) and id(module.weight) in layer_ids:
            adapter = _Lora(module.weight, rank)
            parametrize.register_parametrization(module, "weight", adapter)
            added += adapter.parameters()
    return added


class Unfreezing:
    """Holds the layers that may learn, from the output down."""

    def __init__(self, backbone: Backbone, tune: Tune) -> None:
        self._backbone, self._tune = backbone, tune
        layers = backbone.layers()[tune.frozen_layers :][::-1]
        if tune.lora_rank:
            layers = [_adapters(backbone, layer, tune.lora_rank) for layer in layers]
        self._layers = [layer for layer in layers if layer]

    def groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """Return each layer with its peak learning rate."""
        rate, decay = self._tune.learning_rate, self._tune.layer_decay
        return [(layer, rate * decay**depth) for depth, layer in enumerate(self._layers)]

    def begin(self, epoch: int) -> None:
        """With phases, the head learns alone at first and each phase frees one more layer."""
        every = self._tune.unfreeze_every
        self._backbone.train().requires_grad_(False)
        for layer in self._layers[: epoch // every if every else None]:
            for parameter in layer:
                parameter.requires_grad_(True)
        for module in self._backbone.modules():
            if isinstance(module, nn.BatchNorm2d):  # A frozen layer keeps its statistics too.
                module.train(any(parameter.requires_grad for parameter in module.parameters()))

    def finish(self) -> None:
        """Merge adapters into their weights, so that they cost nothing at inference."""
        for module in list(self._backbone.modules()):
            if parametrize.is_parametrized(module):
                parametrize.remove_parametrizations(module, "weight")
