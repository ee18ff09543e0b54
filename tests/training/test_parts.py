import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from entrep import EntrepError, read_dataset
from entrep.fitting.tasks import tasks_of
from entrep.training.nn.augment import Batch, augment
from entrep.training.nn.backbones import load_backbone
from entrep.training.nn.finetune import draw_epoch
from entrep.training.nn.loop import Run, _Checkpoint, fit, learning_rate_factor
from entrep.training.nn.losses import focal, organ_loss
from entrep.training.nn.unfreezing import Unfreezing
from entrep.training.pretrained import locate
from entrep.training.recipe import Member, Tune, load_recipe


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("name", "tuned"), [("fast", 0), ("tuned", 1), ("best", 2)])
def test_the_built_in_recipes_load(name, tuned):
    assert sum(bool(member.tune) for member in load_recipe(name).members) == tuned


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[[members]]\nencoder = "x"\ntune = { epoch = 3 }',
            'tune.epoch: unknown setting. Did you mean "epochs"',
        ),
        ('fold = 3\n[[members]]\nencoder = "x"', 'Did you mean "folds"'),
        ('[[members]]\nencoder = "x"\ntune = { augment = ["flip"] }', "augment.0: Input should be"),
        ('[[members]]\nencoder = "x"\ntune = { learning_rate = nan }', "finite"),
        ("format = 3", "newer"),
    ],
)
def test_a_bad_recipe_is_refused(lay, text, message):
    with pytest.raises(EntrepError, match=f"r.toml: .*{message}"):
        load_recipe(lay({"r.toml": text}) / "r.toml")


def test_a_mirrored_frame_gets_the_other_sides_class_and_description(phantoms):
    data = read_dataset(phantoms / "train")
    tasks = tasks_of(data)
    row = next(n for n, record in enumerate(data.records) if record.description_en == "left ear, normal")
    mirrored = [task.classes[task.targets[1, row]] for task in (*tasks.heads.values(), tasks.descriptions)]
    assert mirrored == ["ear-right", "normal", "right ear, normal"]


def test_a_side_without_its_partner_is_never_mirrored(phantoms):
    data = read_dataset(phantoms / "train")
    data = replace(data, records=tuple(record for record in data.records if record.region != "ear-right"))
    tasks = tasks_of(data)
    assert {r.region for r, can in zip(data.records, tasks.can_mirror, strict=True) if not can} == {
        "ear-left"
    }
    assert tasks.heads["region"].swap is None


def test_the_bright_side_follows_the_mirrored_label_through_every_augmentation():
    pixels = torch.zeros(64, 3, 32, 32)
    pixels[..., :16] = 0.8
    allowed = torch.arange(64) < 48
    names = ("jitter", "mirror", "blur", "mixup", "affine")
    batch = augment(Batch(pixels, torch.zeros(64, dtype=bool), allowed, lambda: pixels), names)
    left, right = (half.mean(dim=(1, 2, 3)) for half in batch.pixels.chunk(2, dim=3))
    assert torch.equal(right > left, batch.mirrored)
    assert batch.mirrored[:48].any() and not batch.mirrored[48:].any()


def test_a_mosaic_is_one_part_the_frame_and_three_its_classmates():
    own, never = torch.ones(32, 3, 8, 8), torch.zeros(32, dtype=bool)
    batch = augment(Batch(own, never, never, lambda: 0 * own), ["mosaic"])
    assert set(batch.pixels.mean(dim=(1, 2, 3)).tolist()) == {0.25, 1}


def test_losses_match_values_worked_by_hand():
    logits, targets = torch.tensor([[0.5, 0.25, 0.25]] * 2).log(), torch.tensor([0, -1])
    assert focal(logits, targets, gamma=2).item() == pytest.approx(0.25 * np.log(2) / 2)
    assert focal(logits, targets, smoothing=0.3).item() == pytest.approx(1.2 * np.log(2) / 2)
    assert organ_loss(logits, targets, torch.tensor([0, 0, 1])).item() == pytest.approx(-np.log(0.75) / 2)


def test_balanced_sampling_draws_a_rare_class_half_of_the_time():
    drawn = draw_epoch(torch.arange(2000), (torch.arange(2000) < 100).long(), Tune(balance=True))
    assert (drawn < 100).float().mean().item() == pytest.approx(0.5, abs=0.05)


def test_the_schedule_rises_and_then_falls_along_a_cosine():
    assert [learning_rate_factor(at, "cosine") for at in (0.075, 0.15, 0.575, 1)] == pytest.approx(
        [0.5, 1, 0.5, 0]
    )


def test_phases_free_layers_from_the_top_with_falling_rates(tiny):
    backbone = load_backbone(locate(tiny / "dinov2"))
    unfreezing = Unfreezing(backbone, Tune(unfreeze_every=2, layer_decay=0.5, frozen_layers=1))
    free = []
    for epoch in (1, 2, 9):
        unfreezing.begin(epoch)
        free.append([layer[0].requires_grad for layer in backbone.layers()])
    assert free == [[False, False, False], [False, False, True], [False, True, True]]
    assert [rate for _, rate in unfreezing.groups()] == [1e-3, 5e-4]


@pytest.mark.parametrize("kind", ["dinov2", "siglip", "test_resnet", "test_vit"])
def test_adapters_learn_and_merge_into_the_same_function(tiny, kind):
    backbone = load_backbone(locate(tiny / kind), Member(encoder=kind, drop_layers=1))
    pixels, names = torch.randn(2, 3, *[backbone.preprocess.size] * 2), set(backbone.state_dict())
    before = backbone(pixels)
    unfreezing = Unfreezing(backbone, Tune(lora_rank=2))
    assert torch.allclose(backbone(pixels), before, atol=1e-5)
    unfreezing.begin(0)
    backbone.eval()(pixels)[:, 0].sum().backward()
    torch.optim.Adam([p for layer, _ in unfreezing.groups() for p in layer], 0.01).step()
    adapted = backbone(pixels)
    unfreezing.finish()
    assert set(backbone.state_dict()) == names
    assert torch.allclose(backbone(pixels), adapted, atol=1e-5) and not torch.allclose(
        adapted, before, atol=1e-4
    )


def test_early_stopping_restores_the_best_weights(tiny, tmp_path):
    backbone, head = load_backbone(locate(tiny / "dinov2")), nn.Linear(1, 1)
    tune, losses, seen = Tune(epochs=9, patience=2), iter([3.0, 1.0, 2.0, 2.5]), []

    def held_out_loss():
        seen.append(head.bias.item())
        return next(losses)

    network, run = nn.Sequential(backbone, head), Run("Test", (0,), tmp_path / "checkpoint", 9)
    history = fit(
        network,
        head,
        Unfreezing(backbone, tune),
        tune,
        run,
        lambda: torch.zeros(1, 2),
        lambda _: head.bias.sum(),
        held_out_loss,
    )
    assert (history, len(set(seen)), head.bias.item()) == ((2, [3.0, 1.0, 2.0, 2.5]), 4, seen[1])


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_resumed_checkpoint_is_not_mapped_since_windows_could_not_replace_it(tmp_path):
    network, path = nn.Linear(2, 2), tmp_path / "epoch.safetensors"
    optimiser = torch.optim.AdamW(network.parameters())
    first = _Checkpoint(network, optimiser, path)
    first.losses, first.best = [0.5], network.state_dict()
    first.save()
    resumed = _Checkpoint(network, optimiser, path)
    assert resumed.best["weight"].equal(network.weight)
    assert str(path) not in Path("/proc/self/maps").read_text()
