"""Load pretrained encoders as modules that map an input to one vector."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from entrep.core.errors import EntrepError, first_line
from entrep.imaging.preprocess import Preprocess
from entrep.training.lean_dinov2 import LeanDinov2, pooled
from entrep.training.pretrained import Pretrained

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_SIZE = 224
_IMAGE_MODELS = {
    "dinov2": "Dinov2Model",
    "siglip": "SiglipVisionModel",
    "siglip_vision_model": "SiglipVisionModel",
}


class Backbone(nn.Module):
    def __init__(self, network: nn.Module, preprocess: Preprocess) -> None:
        super().__init__()
        self.network: Any = network
        self.preprocess = preprocess

    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixels)

    def for_export(self) -> nn.Module:
        """Return the same function in the form that runs fastest."""
        return self


class _Siglip(Backbone):
    def forward(self, pixels: Tensor) -> Tensor:
        return self.network(pixel_values=pixels).pooler_output


class _Dinov2(Backbone):
    def forward(self, pixels: Tensor) -> Tensor:
        states = [self.network.embeddings(pixels)]
        for layer in self.network.encoder.layer:
            states.append(layer(states[-1]))
        return pooled(states, self.network.layernorm)

    def for_export(self) -> nn.Module:
        config = self.network.config
        if not config.use_swiglu_ffn and config.hidden_act == "gelu":
            return LeanDinov2(self.network)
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
    except Exception as error:  # Whatever a stranger's folder makes the libraries raise.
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
    from safetensors.torch import load_file

    config = source.settings()
    timm.layers.set_fused_attn(False)
    arguments = {key: config[key] for key in ("num_classes", "global_pool") if key in config}
    network = timm.create_model(config["architecture"], **arguments | config.get("model_args", {}))
    network.load_state_dict(load_file(source.folder / "model.safetensors"))
    network.reset_classifier(0)
    data = network.pretrained_cfg | config.get("pretrained_cfg", {})
    return Backbone(network, Preprocess(size=data["input_size"][-1], mean=data["mean"], std=data["std"]))


def load_backbone(source: Pretrained) -> Backbone:
    config = source.settings()
    with _loading(source):
        if "architecture" in config:
            return _from_timm(source).eval()
        if (kind := config.get("model_type")) not in _IMAGE_MODELS:
            raise EntrepError(
                f'{source.name}: is a "{kind}" model. An image encoder is DINOv2, SigLIP 2 of a fixed size, '
                "or a timm model."
            )
        network = _from_transformers(source, _IMAGE_MODELS[kind])
        stated = source.settings("preprocessor_config.json")
        colours = {key: stated.get(f"image_{key}", default) for key, default in _IMAGENET.items()}
        # DINOv2 takes any size, and its own is 518: five times the work.
        size = min(network.config.image_size, _SIZE) if kind == "dinov2" else network.config.image_size
        return (_Dinov2 if kind == "dinov2" else _Siglip)(network, Preprocess(size=size, **colours)).eval()


def load_text_encoder(source: Pretrained) -> nn.Module:
    first_token = bool(source.settings("1_Pooling/config.json").get("pooling_mode_cls_token"))
    with _loading(source):
        return _Sentence(_from_transformers(source, "AutoModel"), first_token).eval()
