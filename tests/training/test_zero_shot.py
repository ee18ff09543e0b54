import pytest
import tokenizers
import torch
import transformers

import entrep
from entrep import EntrepError


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    """A whole SigLIP, very small. Its weights are random on purpose."""
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("siglip")
    size = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    words = ["?", "ear", "left", "right", "throat", "nasal", "vocal"]
    text = size | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 0}
    config = transformers.SiglipConfig(
        text_config=text, vision_config=size | {"image_size": 32, "patch_size": 8}
    )
    transformers.SiglipModel(config).save_pretrained(folder)
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "?"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def test_a_folder_is_searchable_with_no_model_and_gets_no_class(cli, siglip, frames, tmp_path, monkeypatch):
    monkeypatch.setattr("entrep.training.zero_shot.ENCODER", siglip)
    monkeypatch.chdir(tmp_path)
    assert cli("index", *frames[:4]).status == 0
    with entrep.Library.open("library") as library:
        hits = library.search("ráy tai " + "x " * 200)
        assert [(hit.region, hit.fits) for hit in hits] == [
            (None, None)
        ] * 4 and "zero-shot" in hits.warnings[0]
        assert len(library.similar(frames[0])) == 3
        with pytest.raises(EntrepError, match="cannot describe"):
            library.describe(frames[0])
    assert "no region or type head" in cli("classify", *tmp_path.glob("library/models/*"), frames[0]).err
    entrep.zero_shot("m")
    card = (tmp_path / "m/README.md").read_text("utf-8")
    assert "It is zero-shot" in card and "## Data" not in card and "| Text encoder | siglip" in card


def test_an_encoder_without_a_text_side_is_refused(tmp_path):
    with pytest.raises(EntrepError, match="not a SigLIP 2 model"):
        entrep.zero_shot(
            tmp_path / "m", encoder="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
        )
