import json
import os
import subprocess
import sys

import pytest
import torch
from PIL import Image, ImageOps

import entrep
from entrep.training.nn.backbones import load_backbone
from entrep.training.pretrained import locate

SMALL = """
folds = 2
[[members]]
encoder = "timm/resnet18.a1_in1k"
size = 64
drop_layers = 1
test_flip = true
[members.tune]
epochs = 12
batch = 8
frozen_layers = 2
patience = 6
hierarchy = 0.5
keep = "folds"
"""


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "small.toml"
    path.write_text(SMALL)
    return path


@pytest.fixture(scope="module")
def tuned(phantoms, recipe):
    return entrep.train(phantoms / "train", recipe.with_name("model"), recipe=recipe)


def test_fine_tuning_with_mirrored_records_learns_sides(tuned, phantoms):
    assert entrep.evaluate(tuned, phantoms / "test").classification.accuracy > 0.85


def test_with_test_flips_a_mirror_image_gets_the_other_side_as_surely(tuned, frames, tmp_path):
    for number, frame in enumerate(frames):
        square = Image.open(frame).resize((128, 128))
        square.save(tmp_path / f"{number}-a.png")
        ImageOps.mirror(square).save(tmp_path / f"{number}-b.png")
    answers = tuned.classify(tmp_path)
    for plain, mirrored in zip(answers[::2], answers[1::2], strict=True):
        assert mirrored.region == tuned.labels.mirror_of(plain.region)
        assert mirrored.probability == pytest.approx(plain.probability, abs=0.03)


def test_a_killed_run_resumes_and_ends_with_the_same_model(tuned, phantoms, recipe, tmp_path):
    cache = tmp_path / "cache"
    (cache / "encoders").mkdir(parents=True)
    for stored in os.scandir(f"{os.environ['ENTREP_CACHE']}/encoders"):
        if stored.stat().st_size > 10**8:  # Only the text encoder is shared with the first run.
            os.link(stored, cache / "encoders" / stored.name)
    command = [sys.executable, "-m", "entrep", "train", phantoms / "train", "--recipe", recipe, "--json"]
    command += ["--out", tmp_path / "model"]
    environment = os.environ | {"ENTREP_CACHE": str(cache)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as first:
        next(line for line in first.stderr if line.startswith("Fold 2 of 2, epoch 2 of 12: held-out loss"))
        first.kill()
    assert not (tmp_path / "model").exists()
    second = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "Fold 2 of 2: resuming" in second.stderr and "Fold 1" not in second.stderr
    assert json.loads(second.stdout)["fingerprint"] == tuned.fingerprint


def test_a_frozen_and_a_tuned_transformer_vote_together(phantoms, tiny, lay, tmp_path):
    text = f"""
folds = 2
[[members]]
encoder = '{tiny / "dinov2"}'
tune = {{ epochs = 1, lora_rank = 2, augment = ["mixup", "mosaic"], balance = true, focal_gamma = 1.5 }}
[[members]]
encoder = "facebook/dinov2-small"
prune = true
multi_depth = true
"""
    model = entrep.train(phantoms / "train", tmp_path / "model", recipe=lay({"r.toml": text}) / "r.toml")
    manifest = (tmp_path / "model/manifest.json").read_text()
    assert [e["origin"]["name"] for e in json.loads(manifest)["image_encoders"]] == [
        "facebook/dinov2-small",
        "dinov2",
    ]
    assert str(tiny) not in manifest
    header = "| Epoch | Fold 1, training loss | Fold 2, training loss | All frames, training loss |"
    assert header in (tmp_path / "model/README.md").read_text("utf-8")
    # The tiny member knows nothing, and must not drag the vote down.
    assert entrep.evaluate(model, phantoms / "test").classification.accuracy > 0.7


@pytest.mark.parametrize("kind", ["dinov2", "siglip", "test_resnet"])
def test_adapting_changes_the_top_layers_and_gives_an_encoder(cli, phantoms, tiny, tmp_path, kind):
    done = cli(
        "adapt", phantoms / "test", "--encoder", tiny / kind, "--epochs", 2, "--out", tmp_path / "adapted"
    )
    assert done.status == 0
    before, after = (load_backbone(locate(folder)) for folder in (tiny / kind, tmp_path / "adapted"))
    assert after.preprocess == before.preprocess
    assert not all(map(torch.equal, before.layers()[-1], after.layers()[-1]))
