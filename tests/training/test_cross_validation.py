import csv
import io
import json
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import transformers
from PIL import Image

import entrep
from entrep.data.phantoms.dataset import write_phantoms
from entrep.data.phantoms.frames import cases
from entrep.training import cross_validation

PAGE = Path(__file__).parents[2] / "docs" / "paper.md"


@pytest.fixture(scope="module")
def tiny_hub(tiny, tmp_path_factory):
    """A working folder in which the default encoders' names lead to tiny random ones."""
    root = tmp_path_factory.mktemp("hub")
    shutil.copytree(tiny / "dinov2", root / "facebook/dinov2-small")
    shutil.copytree(tiny / "test_resnet", root / "timm/resnet18.a1_in1k")
    text = root / "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    words = ["[UNK]", "left", "right", "ear", "nose", "throat", "normal", "circle", "square", "triangle"]
    size = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    transformers.set_seed(0)
    transformers.BertModel(transformers.BertConfig(**size, vocab_size=len(words))).save_pretrained(text)
    tokenizer = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "[UNK]")
    )
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save(str(text / "tokenizer.json"))
    return root


@pytest.fixture(autouse=True)
def in_tiny_hub(tiny_hub, monkeypatch):
    monkeypatch.chdir(tiny_hub)


def write_entrep_layout(root):
    """Descriptions lie only in public/, on renamed copies. The test pack has no answers."""
    for name, seed, count in (("train", 1, 3), ("test", 2, 1)):
        write_phantoms(root / name, cases(count, seed=seed), (96, 72))
    records = json.loads((root / "train/data.json").read_bytes())
    (root / "public/images").mkdir(parents=True)
    for number, record in enumerate(records):
        shutil.copy(root / "train/imgs" / Path(record["Path"]).name, root / f"public/images/{number}.png")
    (root / "public/data.json").write_text(
        json.dumps([r | {"Path": f"{n}.png"} for n, r in enumerate(records)])
    )
    (root / "train/cls.json").write_text(
        json.dumps({Path(r["Path"]).name: r["Classification"] for r in records})
    )
    (root / "train/data.json").unlink()
    test = entrep.read_dataset(root / "test")
    lines = {
        "cls": [r.name for r in test.records],
        "i2i": [p.name for p in test.image_pairs],
        "t2i": test.text_pairs,
    }
    for path in (root / "test").glob("*.json"):
        path.unlink()
    for track, keys in lines.items():
        (root / f"test/{track}.csv").write_text("\n".join(keys), "utf-8")
    return len(records)


def table(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_the_manuals_page_leads_from_entreps_files_to_a_table_and_three_submissions(cli):
    frames = write_entrep_layout(Path("entrep-data"))
    for line in "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)).splitlines():
        command, _, target = line.partition(" > ")
        done = cli(*shlex.split(command)[1:])
        assert done.status == 0, (line, done.err)
        if target:
            Path(target).write_text(done.out)
    assert sorted(path.name for path in Path("submission").iterdir()) == ["cls.zip", "i2i.zip", "t2i.zip"]
    assert Path("table.tex").read_text().count("standard vs fast") == 4
    assert "Synthetic" in Path("comparison.html").read_text("utf-8")
    assert len({row["name"] for row in table("standard/probabilities.csv")}) == frames
    folds_of_group = {}
    for row in table("standard/outcomes.csv"):
        if row["track"] == "cls":
            folds_of_group.setdefault(row["group"], set()).add(row["fold"])
    assert {len(folds) for folds in folds_of_group.values()} == {1}

    classes = json.loads((labels := Path("entrep-data/train/cls.json")).read_bytes())
    labels.write_text(json.dumps(dict.fromkeys(classes, "throat")))
    assert "Cross-validate again" in cli("compare", "entrep-data", "fast", "standard").err
    labels.write_text(json.dumps(classes))
    stored = json.loads(Path("fast/cross-validation.json").read_bytes())
    stored["outcomes"][0]["fold"] = "fold 9"
    Path("fast/cross-validation.json").write_text(json.dumps(stored))
    assert "has other folds" in cli("compare", "entrep-data", "fast", "standard").err
    assert "only be compared with others" in cli("compare", "entrep-data", "fast", "model").err
    Path("fast/cross-validation.json").write_text('{"format": 2}')
    assert "newer than this entrep" in cli("compare", "entrep-data", "fast", "standard").err


@pytest.fixture
def colours(lay):
    """Classes that even a random encoder tells apart. Each patient has two frames."""
    rng, files, records = np.random.default_rng(0), {}, []
    for number in range(60):
        channel = number // 2 % 3
        pixels = rng.integers(0, 90, (32, 32, 3), np.uint8)
        pixels[..., channel] += 160
        Image.fromarray(pixels).save(content := io.BytesIO(), "png")
        files[f"{number}.png"] = content.getvalue()
        label = ["red", "green", "blue"][(channel + (number == 7)) % 3]
        device = "scope A" if number < 29 else "scope B"
        records.append(
            {"Path": f"{number}.png", "Classification": label, "Group": f"p{number // 2}", "Device": device}
        )
    return entrep.read_dataset(lay(files | {"data.json": records}))


def test_a_wrong_label_is_the_first_suspect_and_has_its_picture(colours, tmp_path):
    result = entrep.cross_validate(colours, tmp_path / "out", folds=3, recipe="fast")
    first = result.suspects[0]
    assert (first.name, first.label, first.suggestion) == ("7.png", "green", "red")
    assert all(
        sum(frame.region_probabilities.values()) == pytest.approx(1, abs=1e-4) for frame in result.frames
    )
    pooled = next(f for f in result.figures if (f.entry, f.metric) == ("all folds", "accuracy"))
    assert (pooled.queries, pooled.value) == (60, pytest.approx(1 - len(result.suspects) / 60))
    assert (tmp_path / "out/report.html").read_text("utf-8").count("<img") == len(result.suspects)


def test_leaving_a_device_out_also_leaves_out_its_patients(colours, monkeypatch):
    trained_on = []

    def train(data, *arguments, **options):
        trained_on.append({record.name for record in data.records})
        return entrep.train(data, *arguments, **options)

    monkeypatch.setattr(cross_validation, "train", train)
    result = entrep.cross_validate(colours, by_device=True, recipe="fast")
    # Frames 28 and 29 are one patient's, from both devices.
    assert trained_on == [{f"{n}.png" for n in numbers} for numbers in (range(30, 60), range(28))]
    assert result.folds == ("scope A", "scope B") and len(result.frames) == 60


def test_a_request_that_cannot_be_met_is_refused_before_training(colours, tmp_path):
    one_device = replace(colours, records=tuple(replace(r, device=None) for r in colours.records))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    for data, options, cause in (
        (one_device, {"by_device": True}, "fewer than two devices"),
        (colours, {"folds": 31}, "too few groups"),
        (colours, {"folds": 1}, "2 or more"),
        (colours, {"out": tmp_path / "mine"}, "already holds other files"),
    ):
        with pytest.raises(entrep.EntrepError, match=cause):
            entrep.cross_validate(data, **options)
