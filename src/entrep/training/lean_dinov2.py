"""DINOv2's features, computed with less work than transformers spends on them.

Queries, keys and values come from one product, so their input is quantised once. Constant scales
are folded into weights. The last block works out only the class token. GELU takes its quicker
tanh form, whose error is far below int8's.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

# Pruning drops the corners at once. After these twelfths of the depth, it keeps these shares of the patches.
_KEPT = {5: 3 / 8, 7: 3 / 16}
_RIM = 1.0125


def pooled(states: Sequence[Tensor], norm: nn.Module) -> Tensor:
    """Join the last class token, an earlier one, and the mean and the strongest patches of two middle blocks.

    `states` are the blocks' input and then each one's output. The last class token alone has lost
    the fine texture that tells, say, a scarred eardrum from a normal one.
    """
    last, late, middle, early = (states[(len(states) - 1) * twelfths // 12] for twelfths in (12, 9, 7, 5))
    patches = norm(middle[:, 1:]).mean(dim=1), norm(early[:, 1:]).amax(dim=1)
    return torch.cat([norm(last[:, 0]), norm(late[:, 0]), *patches], dim=1)


def _two_by_two(patches: Tensor) -> Tensor:
    """Average a whole grid of patches, so that the reranker has fewer to store."""
    patches = patches.transpose(1, 2)
    grid = patches.unflatten(2, (round(patches.shape[2] ** 0.5), -1))
    return nn.functional.avg_pool2d(grid, min(2, grid.shape[2])).flatten(2).transpose(1, 2)


def _joined(*parts: tuple[nn.Linear, Tensor | float]) -> nn.Linear:
    """Stack layers that share an input, with each one's output scaled."""
    weight = torch.cat([(layer.weight.T * scale).T for layer, scale in parts])
    bias = torch.cat(
        [(torch.zeros(p.out_features) if p.bias is None else p.bias) * scale for p, scale in parts]
    )
    joined = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    joined.weight, joined.bias = nn.Parameter(weight.detach()), nn.Parameter(bias.detach())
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

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Also return the attention weights."""
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)) for part in self.qkv(self.norm1(x)).chunk(3, -1)
        )
        if self.last:
            x, query = x[:, :1], query[:, :1]
        weights = (query.transpose(1, 2) @ key.permute(0, 2, 3, 1)).softmax(-1)
        x = x + self.out((weights @ value.transpose(1, 2)).transpose(1, 2).flatten(2))
        return x + self.down(nn.functional.gelu(self.up(self.norm2(x)), approximate="tanh")), weights


class LeanDinov2(nn.Module):
    """Given `side`, the patches across a frame, it prunes: deep blocks see only the most attended ones."""

    def __init__(self, network: Any, side: int | None = None) -> None:
        super().__init__()
        layers, heads = network.encoder.layer, network.config.num_attention_heads
        self.embeddings, self.norm = network.embeddings, network.layernorm
        self.blocks = nn.ModuleList(_Block(layer, heads, layer is layers[-1]) for layer in layers)
        self.side, self.kept = side, dict[int, int]()
        if side:
            along = torch.arange(side) - (side - 1) / 2
            inside = along[:, None] ** 2 + along**2 <= (_RIM * side / 2) ** 2
            self.disc = nn.Buffer(torch.cat([torch.ones(1), inside.flatten()]).nonzero()[:, 0])
            self.kept = {len(layers) * depth // 12: round(share * side**2) for depth, share in _KEPT.items()}

    def forward(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embeddings(pixels)
        states = [x := x[:, self.disc] if self.side else x]
        for depth, block in enumerate(self.blocks, 1):
            x, weights = block(x)
            states.append(x)
            if count := self.kept.get(depth):  # A graph takes one frame a call.
                attended = weights[0, :, 0, 1:].mean(dim=0).topk(count).indices
                x = torch.cat([x[:, :1], x[:, 1 + attended]], dim=1)
        patches = self.norm(states[(len(states) - 1) * 3 // 4][:, 1:])
        return pooled(states, self.norm), patches if self.side else _two_by_two(patches)
