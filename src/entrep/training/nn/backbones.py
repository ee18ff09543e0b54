"""Load pretrained encoders as modules that map an input to one vector."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from entrep.core.errors import EntrepError, first_line
from entrep.core.textfiles import json_bytes
from entrep.imaging.preprocess import Preprocess
from entrep.training.nn.lean_dinov2 import LeanDinov2, grid_positions, pooled
from entrep.training.pretrained import DEFAULT_SIZE, IMAGENET, Pretrained
from entrep.training.recipe import Member

_IMAGE_MODELS = {
    "dinov2": "Dinov2Model",
    "siglip": "SiglipVisionModel",
    "siglip_vision_model": "SiglipVisionModel",
}


class Backbone(nn.Module, ABC):
    def __init__(self, network: Any, preprocess: Preprocess) -> None:
        super().__init__()
        self.network, self.preprocess = network, preprocess
        self.prune = self.multi_depth = False

    @abstractmethod
    def layers(self) -> list[list[nn.Parameter]]:
        """Return the weights by depth: the stem, and then each block or stage."""

    @abstractmethod
    def drop(self, count: int) -> None:
        """Remove the last blocks or stages."""

    @abstractmethod
    def save(self, folder: Path, source: Pretrained) -> None:
        """Write a folder that `load_backbone` reads."""

    def for_export(self) -> nn.Module:
        """Return the form that runs fastest. Unless `prune` is set, it is the same function."""
        return self

    def deep_blocks(self) -> tuple[int, ...]:
        """Return the widths of the features' first parts, which come from the deepest layers."""
        return (self.width(),)

    def channels_last(self) -> Self:
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
        return self

    @torch.no_grad()
    def width(self) -> int:
        return self.eval()(torch.zeros(1, 3, self.preprocess.size, self.preprocess.size)).shape[1]


class _Timm(Backbone):
    last_stage: int | None = None

    def _maps(self, pixels: Tensor) -> list[Tensor]:
        """Return the last kept stage's feature maps, after those of two earlier ones with `multi_depth`."""
        last = self.last_stage or 0
        stages = sorted({0, max(last - 1, 0), last}) if self.multi_depth else [last]
        return self.network.forward_intermediates(
            pixels, indices=stages, stop_early=True, intermediates_only=True
        )

    def forward(self, pixels: Tensor) -> Tensor:
        if self.last_stage is None:
            return self.network(pixels)
        parts = []
        for maps in reversed(self._maps(pixels)):
            # A glottis or a perforation is small, and the mean alone would dilute it.
            parts += [maps.mean(dim=(2, 3)), maps.amax(dim=(2, 3))]
            if self.multi_depth:
                middle = slice(maps.shape[2] // 4, maps.shape[2] - maps.shape[2] // 4)
                parts.append(maps[..., middle, middle].mean(dim=(2, 3)))
        return torch.cat(parts, dim=1)

    def deep_blocks(self) -> tuple[int, ...]:
        if self.last_stage is None:
            return super().deep_blocks()
        return (2 * self.network.feature_info[self.last_stage]["num_chs"],)

    def layers(self) -> list[list[nn.Parameter]]:
        from timm.models import group_parameters

        groups = group_parameters(self.network, self.network.group_matcher(coarse=True))
        return [[self.network.get_parameter(name) for name in groups[depth]] for depth in sorted(groups)]

    def drop(self, count: int) -> None:
        self.last_stage = len(self.network.feature_info) - 1 - count
        self.network.prune_intermediate_layers([self.last_stage])

    def save(self, folder: Path, source: Pretrained) -> None:
        weights = {key: value.contiguous() for key, value in self.network.state_dict().items()}
        save_file(weights, folder / "model.safetensors")
        config: dict[str, Any] = source.settings() | {"num_classes": 0}
        config["model_args"] = config.get("model_args", {}) | {"num_classes": 0}
        (folder / "config.json").write_bytes(json_bytes(config))


class _Transformer(Backbone):
    @property
    def blocks(self) -> nn.ModuleList:
        return next(m for name, m in self.network.named_modules() if name.endswith((".layer", ".layers")))

    def layers(self) -> list[list[nn.Parameter]]:
        stem = next(m for name, m in self.network.named_modules() if name.endswith("embeddings"))
        below = [[*module.parameters()] for module in (stem, *self.blocks[:-1])]
        taken = {id(parameter) for layer in below for parameter in layer}
        return [*below, [parameter for parameter in self.parameters() if id(parameter) not in taken]]

    def drop(self, count: int) -> None:
        del self.blocks[-count:]

    def save(self, folder: Path, source: Pretrained) -> None:
        self.network.save_pretrained(folder)
        colours = {"image_mean": self.preprocess.mean, "image_std": self.preprocess.std}
        (folder / "preprocessor_config.json").write_bytes(json_bytes(colours))


class _Siglip(_Transformer):
    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixel_values=pixels).pooler_output


class _Dinov2(_Transformer):
    def forward(self, pixels: Tensor) -> Tensor:
        states = [self.network.embeddings(pixels)]
        for block in self.blocks:
            states.append(block(states[-1]))
        positions = grid_positions(round((states[0].shape[1] - 1) ** 0.5)) if self.multi_depth else None
        return pooled(states, self.network.layernorm, positions)

    def deep_blocks(self) -> tuple[int, ...]:
        return (self.network.config.hidden_size,) * 2

    def for_export(self) -> nn.Module:
        config = self.network.config
        if not config.use_swiglu_ffn and config.hidden_act == "gelu":
            return LeanDinov2(self.network, self.preprocess.size, self.prune, self.multi_depth)
        return self


class _Sentence(nn.Module):
    def __init__(self, network: nn.Module, first_token: bool) -> None:
        super().__init__()
        self.network, self.first_token = network, first_token

    def forward(self, tokens: Tensor) -> Tensor:
        states = self.network(input_ids=tokens).last_hidden_state
        return states[:, 0] if self.first_token else states.mean(dim=1)


@contextmanager
def _loading(source: Pretrained) -> Iterator[None]:
    try:
        yield
    except EntrepError:
        raise
    except Exception as error:  # The libraries raise many types for a bad folder.
        raise EntrepError(f"{source.name}: cannot be loaded ({first_line(error)})") from error


def _from_transformers(source: Pretrained, kind: str) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    network, report = getattr(transformers, kind).from_pretrained(
        source.folder,
        dtype=torch.float32,
        use_safetensors=True,
        trust_remote_code=False,
        # Fused attention exports with checks for NaN that cost a twentieth of the time.
        attn_implementation="eager",
        output_loading_info=True,
    )
    # transformers would fill these with random numbers. BERT's pooler is never run on our path.
    if missing := sorted(key for key in report["missing_keys"] if not key.startswith("pooler.")):
        raise EntrepError(f"{source.name}: its weights lack {missing[0]} ({len(missing)} missing in all)")
    return network


def _from_timm(source: Pretrained) -> Backbone:
    import timm

    config = source.settings()
    timm.layers.set_fused_attn(False)
    arguments = {key: config[key] for key in ("num_classes", "global_pool") if key in config}
    network = timm.create_model(config["architecture"], **arguments | config.get("model_args", {}))
    network.load_state_dict(load_file(source.folder / "model.safetensors"))
    network.reset_classifier(0)
    data = network.pretrained_cfg | config.get("pretrained_cfg", {})
    return _Timm(network, Preprocess(size=data["input_size"][-1], mean=data["mean"], std=data["std"]))


def _from_image_transformers(source: Pretrained) -> Backbone:
    if (kind := source.settings().get("model_type")) not in _IMAGE_MODELS:
        raise EntrepError(
            f'{source.name}: is a "{kind}" model. An image encoder is DINOv2, SigLIP 2 of a fixed size, '
            "a timm model, or an ONNX file."
        )
    network = _from_transformers(source, _IMAGE_MODELS[kind])
    settings = source.settings("preprocessor_config.json")
    colours = {key: settings.get(f"image_{key}", default) for key, default in IMAGENET.items()}
    # DINOv2 takes any size, and its own is 518: five times the work.
    size = min(network.config.image_size, DEFAULT_SIZE) if kind == "dinov2" else network.config.image_size
    return (_Dinov2 if kind == "dinov2" else _Siglip)(network, Preprocess(size=size, **colours))


def load_backbone(source: Pretrained, member: Member | None = None) -> Backbone:
    """Load the weights, cut and sized as a recipe's member asks."""
    with _loading(source):
        load = _from_timm if "architecture" in source.settings() else _from_image_transformers
        backbone = load(source)
        member = member or Member(encoder=source.name)
        if count := member.drop_layers:
            if count > (limit := len(backbone.layers()) - 2):
                raise EntrepError(f"{source.name}: drop_layers is {count}; it can lose {limit} at most")
            backbone.drop(count)
        settings = member.model_dump(include={"size", "contrast", "denoise"}, exclude_none=True)
        backbone.preprocess = backbone.preprocess.model_copy(update=settings | {"any_surround": True})
        backbone.prune, backbone.multi_depth = member.prune, member.multi_depth
        backbone.width()  # A size that the network cannot take fails here, before any work.
        return backbone.eval()


class _SiglipText(nn.Module):
    """SigLIP was trained on texts padded to one length, and reads the last position."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, tokens: Tensor) -> Tensor:
        length = self.network.config.max_position_embeddings
        return self.network(input_ids=nn.functional.pad(tokens, (0, length))[:, :length]).pooler_output


def load_text_encoder(source: Pretrained) -> nn.Module:
    first_token = bool(source.settings("1_Pooling/config.json").get("pooling_mode_cls_token"))
    with _loading(source):
        if source.settings().get("model_type") == "siglip":
            return _SiglipText(_from_transformers(source, "SiglipTextModel")).eval()
        return _Sentence(_from_transformers(source, "AutoModel"), first_token).eval()
