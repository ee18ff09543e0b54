"""A faster DINOv2 forward pass for export, with optional attention-based token pruning.

Queries, keys and values come from one product, so their input is quantised once. Constant scales
are folded into weights. Patches are embedded by a product, which unlike a convolution is quantised.
The last block works out only the class token. GELU takes its quicker tanh form, whose error is far
below int8's. Pruning keeps the patches that the class token attends to most, and needs no training.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

# Pruning drops the corners at once. After these twelfths of the depth, it keeps these shares of the patches.
_KEPT = {5: 3 / 8, 7: 3 / 16}
_RIM = 1.0125


def grid_positions(side: int) -> Tensor:
    """Return each patch's x and y, from −1 to 1, in the order of the tokens."""
    along = torch.linspace(-1, 1, side)
    return torch.cartesian_prod(along, along).flip(1)


def at_depth(states: Sequence[Tensor], twelfths: int) -> Tensor:
    """`states` are the blocks' input and then each one's output."""
    return states[(len(states) - 1) * twelfths // 12]


def pooled(states: Sequence[Tensor], norm: nn.Module, positions: Tensor | None) -> Tensor:
    """Join the last class token, an earlier one, and the mean and the strongest patches of two middle blocks.

    The last class token alone has lost the fine texture that tells a scarred eardrum from a normal one,
    and barely sees sides. With the patches' `positions`, three more parts follow the picture's layout:
    the late patches' mean, the middle of the view, and the right half minus the left.
    """
    last, late, middle, early = (norm(at_depth(states, twelfths)) for twelfths in (12, 9, 7, 5))
    parts = [last[:, 0], late[:, 0], middle[:, 1:].mean(dim=1), early[:, 1:].amax(dim=1)]
    if positions is not None:
        parts.insert(1, late[:, 1:].mean(dim=1))
        centre, side = (-3 * positions.square().sum(dim=1)).exp(), positions[:, 0].sign()
        parts += [(weights[:, None] * early[:, 1:]).mean(dim=1) for weights in (centre, side)]
    return torch.cat(parts, dim=1)


def _two_by_two(patches: Tensor) -> Tensor:
    """Average a whole grid of patches, so that the reranker has fewer to store."""
    patches = patches.transpose(1, 2)
    grid = patches.unflatten(2, (round(patches.shape[2] ** 0.5), -1))
    return nn.functional.avg_pool2d(grid, min(2, grid.shape[2])).flatten(2).transpose(1, 2)


def _joined(*parts: tuple[nn.Linear, Tensor | float]) -> nn.Linear:
    """Stack layers that share an input, with each one's output scaled."""
    weight = torch.cat([(layer.weight.T * scale).T for layer, scale in parts])
    biases = [(torch.zeros(p.out_features) if p.bias is None else p.bias) * scale for p, scale in parts]
    joined = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    joined.weight, joined.bias = nn.Parameter(weight.detach()), nn.Parameter(torch.cat(biases).detach())
    return joined


class _Block(nn.Module):
    def __init__(self, layer: Any, heads: int, last: bool) -> None:
        super().__init__()
        # Taken by position, since their names differ between versions of transformers.
        query, key, value, out, up, down = (m for m in layer.modules() if isinstance(m, nn.Linear))
        self.heads, self.last = heads, last
        self.norm1, self.norm2 = layer.norm1, layer.norm2
        self.qkv = _joined((query, (query.out_features / heads) ** -0.5), (key, 1), (value, 1))
        self.out = _joined((out, layer.layer_scale1.lambda1))
        self.up = _joined((up, 1))
        self.down = _joined((down, layer.layer_scale2.lambda1))

    @torch.no_grad()
    def absorb(self, name: str, factors: Tensor) -> bool:
        """Scale a layer's input channels through the weights that produce them, where there are any."""
        if name == "down":
            return False
        source = {"qkv": self.norm1, "up": self.norm2, "out": self.qkv}[name]
        source.weight[-len(factors) :] *= factors[:, None] if name == "out" else factors
        source.bias[-len(factors) :] *= factors
        return True

    def _split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def _weights(self, query: Tensor, key: Tensor) -> Tensor:
        return (self._split(query) @ self._split(key).mT).softmax(-1)

    def _attend(self, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        if not torch.onnx.is_in_onnx_export():
            return (self._weights(query, key) @ self._split(value)).transpose(1, 2).flatten(2)
        return torch.onnx.ops.symbolic(
            "com.microsoft::MultiHeadAttention",
            (query, key, value),
            {"num_heads": self.heads, "scale": 1.0},
            dtype=query.dtype,
            shape=query.shape,
            version=1,
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Also return the class token's attention to each patch."""
        query, key, value = self.qkv(self.norm1(x)).chunk(3, -1)
        if self.last:
            x, query = x[:, :1], query[:, :1]
        x = x + self.out(self._attend(query, key, value))
        x = x + self.down(nn.functional.gelu(self.up(self.norm2(x)), approximate="tanh"))
        return x, self._weights(query[:, :1], key)[:, :, 0, 1:].mean(dim=1)


class _Embedding(nn.Module):
    """Gives the class token, and then a token for each of the `kept` patches of the grid."""

    def __init__(self, embeddings: Any, size: int, kept: Tensor) -> None:
        super().__init__()
        convolution = embeddings.patch_embeddings.projection
        self.patch, self.kept = convolution.kernel_size[0], nn.Buffer(kept)
        self.side = size // self.patch
        weight = convolution.weight.detach().flatten(1)
        self.project = nn.Linear(weight.shape[1], weight.shape[0], bias=False, device="meta")
        self.project.weight = nn.Parameter(weight)
        # What a blank picture gives is the bias and the positions.
        blank = embeddings(torch.zeros(1, 3, size, size)).detach()
        self.first, self.places = nn.Buffer(blank[:, :1].clone()), nn.Buffer(blank[:, 1 + kept])

    def forward(self, pixels: Tensor) -> Tensor:
        side, patch = self.side, self.patch
        grid = pixels[..., : side * patch, : side * patch].reshape(1, 3, side, patch, side, patch)
        patches = grid.permute(0, 2, 4, 1, 3, 5).reshape(1, side * side, -1)[:, self.kept]
        return torch.cat([self.first, self.project(patches) + self.places], dim=1)


class LeanDinov2(nn.Module):
    """It takes one frame a call. With `prune`, deep blocks see only the most attended patches."""

    def __init__(self, network: Any, size: int, prune: bool, multi_depth: bool) -> None:
        super().__init__()
        layers, heads = network.encoder.layer, network.config.num_attention_heads
        side = size // network.config.patch_size
        along = torch.arange(side) - (side - 1) / 2
        inside = along[:, None] ** 2 + along**2 <= (_RIM * side / 2 if prune else side) ** 2
        self.embed = _Embedding(network.embeddings, size, inside.flatten().nonzero()[:, 0])
        self.positions = nn.Buffer(grid_positions(side)[inside.flatten()]) if multi_depth else None
        self.blocks = nn.ModuleList(_Block(layer, heads, layer is layers[-1]) for layer in layers)
        self.norm, shares = network.layernorm, _KEPT if prune else {}
        self.kept = {len(layers) * depth // 12: round(share * side**2) for depth, share in shares.items()}

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        """Give the features, the reranker's patches and, with `multi_depth`, the patch head's tokens."""
        states = [x := self.embed(pixels)]
        for depth, block in enumerate(self.blocks, 1):
            x, attention = block(x)
            states.append(x)
            if count := self.kept.get(depth):
                x = torch.cat([x[:, :1], x[:, 1 + attention[0].topk(count).indices]], dim=1)
        patches, tokens = (self.norm(at_depth(states, twelfths))[:, 1:] for twelfths in (9, 7))
        outputs = pooled(states, self.norm, self.positions), patches if self.kept else _two_by_two(patches)
        return outputs if self.positions is None else (*outputs, tokens)
