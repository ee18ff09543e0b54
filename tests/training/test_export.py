import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from entrep import EntrepError
from entrep.imaging.decode import read_frame
from entrep.model.encoders import ImageEncoder, TextEncoder
from entrep.model.heads.linear import l2_normalize
from entrep.model.tokenizer import Tokenizer
from entrep.training.export.graphs import frozen_image_graph, text_graph
from entrep.training.nn.backbones import load_backbone, load_text_encoder
from entrep.training.pretrained import locate


def agreement(source, frames):
    graph, backbone = frozen_image_graph(source), load_backbone(source)
    encode = ImageEncoder([(graph.content, graph.info.preprocess)])
    images = [read_frame(frame) for frame in frames[:8]]
    with torch.no_grad():
        expected = backbone(
            torch.tensor(np.array([graph.info.preprocess(image) for image in images]))
        ).numpy()
    return (
        (l2_normalize(np.array([encode.read(image)[0] for image in images])) * l2_normalize(expected))
        .sum(axis=1)
        .mean()
    )


def test_the_default_int8_encoder_agrees_with_torch(frames):
    assert agreement(locate("facebook/dinov2-small"), frames) > 0.99


@pytest.mark.parametrize("kind", ["dinov2", "siglip", "test_resnet", "test_vit"])
def test_each_kind_of_local_folder_exports(tiny, frames, kind):
    assert agreement(locate(tiny / kind), frames) > 0.98


@pytest.mark.parametrize("text", ["tai", "màng nhĩ bình thường " * 100], ids=["short", "long"])
def test_the_int8_text_encoder_agrees_with_torch_at_any_length(text):
    source = locate("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", ("tokenizer.json",))
    graph = text_graph(source)
    with torch.no_grad():
        expected = load_text_encoder(source)(torch.tensor(Tokenizer(graph.tokenizer)(text)[None]))[0].numpy()
    assert TextEncoder(graph.content, graph.tokenizer)(text) @ l2_normalize(expected) > 0.99


@pytest.mark.parametrize("kind", ["dinov2", "test_resnet"])
def test_missing_weights_are_an_error_and_never_random(tiny, tmp_path, kind):
    folder = shutil.copytree(tiny / kind, tmp_path / "cut")
    weights = load_file(tiny / kind / "model.safetensors")
    save_file({key: value for key, value in weights.items() if value.ndim != 4}, folder / "model.safetensors")
    with pytest.raises(EntrepError, match=r"cut: (its weights lack|cannot be loaded)"):
        load_backbone(locate(folder))
