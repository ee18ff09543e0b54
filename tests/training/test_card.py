import json
import re
import shutil

import pytest
from markdown_it import MarkdownIt
from tiny_model import TINY_MODEL

import entrep
from entrep.data.scan import scan_dataset
from entrep.model.engine import Engine
from entrep.model.manifest import holds_only_a_model, read_manifest, write_model
from entrep.training.facts import History, training_facts


def rewritten(folder, **changes):
    """Write the tiny model again, and return its card."""
    engine = Engine(TINY_MODEL)
    files = {name: engine.content(name) for name in engine.manifest.files}
    write_model(folder, files, **engine.manifest.model_dump(exclude={"files"}) | changes)
    return (folder / "README.md").read_text("utf-8")


def test_the_card_counts_the_data_and_names_no_patient_or_file(lay, tmp_path):
    rows = ["ear-left,BN001,Olympus", "ear-left,BN001,Olympus", "ear-left,BN002,Storz", "throat,,Storz"]
    table = "Path,Classification,Group,Device" + "".join(f"\nlan{n}.png,{row}" for n, row in enumerate(rows))
    data = entrep.read_dataset(lay({f"lan{n}.png": None for n in range(4)} | {"t.csv": table}))
    card = rewritten(tmp_path / "m", training=training_facts(scan_dataset(data)), frames=4, synthetic=False)
    for line in (
        "| Frames | 4 |",
        "videos | 3 |",
        "| Synthetic | no |",
        "| ear-left | 3 | 2 |",
        "| Storz | 2 | 2 |",
    ):
        assert line in card
    assert "Frames that name no group: 1." in card and "fewer than 5 groups: ear-left, throat." in card
    assert 'Every "throat" frame is from one device' in card
    written = card + (tmp_path / "m/manifest.json").read_text("utf-8")
    assert not re.search(rf"BN00|lan\d|{re.escape(tmp_path.name)}", written)


def test_a_users_names_stay_text(tmp_path):
    names = ["a|b", "<img src=x>", "[a](b) *c* `d` _e_ &amp;", "f\\", "g_h"]
    devices = {name: {"frames": 1, "groups": 1} for name in [*names, "two\n# lines"]}
    card = rewritten(tmp_path / "m", training={"devices": devices})
    tokens = MarkdownIt("commonmark").enable("table").parse(card)
    plain = [t.children[0] for t in tokens if t.children and len(t.children) == 1]
    assert {*names, "two # lines"} <= {token.content for token in plain if token.type == "text"}


def test_runs_of_unequal_length_share_a_table(tmp_path):
    runs = History(1, [0.5, 0.75]).curve("Fold 1", True), History(1, [0.25]).curve("All frames", False)
    card = rewritten(tmp_path / "m", training={"losses": [{"encoder": "net", "runs": runs}]})
    assert "| Epoch | Fold 1, held-out loss | All frames, training loss |" in card
    assert "| 1 | 0.500 (kept) | 0.250 (kept) |\n| 2 | 0.750 |  |" in card


def test_the_card_is_no_part_of_the_models_identity(frames, tmp_path):
    rewritten(tmp_path / "m")
    (tmp_path / "m/README.md").write_text("Our own words.")
    model = entrep.Model.load(tmp_path / "m")
    assert model.fingerprint == read_manifest(TINY_MODEL).fingerprint == "d12347e6e9bf6a2b"
    (tmp_path / "m/README.md").unlink()
    with entrep.Library.open(tmp_path / "library", model=tmp_path / "m") as library:
        library.add(frames[0])
        assert len(library) == 1


def test_a_folder_is_replaced_unless_its_readme_is_the_users(tmp_path):
    card = rewritten(tmp_path / "m")
    (tmp_path / "m/README.md").write_bytes(card.replace("\n", "\r\n").encode())
    assert rewritten(tmp_path / "m") == card
    (tmp_path / "m/README.md").write_bytes(card.encode() + b"Approved by the ethics board.")
    with pytest.raises(entrep.EntrepError, match="already holds other files"):
        rewritten(tmp_path / "m")
    old = shutil.copytree(TINY_MODEL, tmp_path / "old")
    assert holds_only_a_model(old)
    (old / "README.md").write_text("Mine.")
    assert not holds_only_a_model(old)


def test_the_default_models_card_has_its_figures_curves_and_weights(model_folder):
    card, manifest = (model_folder / "README.md").read_text("utf-8"), read_manifest(model_folder)
    assert f"| region | Accuracy | {manifest.validation['region']['accuracy']:.1%} |" in card
    assert "synthetic frames" in card and "| Share of groups | Groups | Frames | Region accuracy |" in card
    for name in ("facebook/dinov2-small", "timm/resnet18.a1_in1k", "sentence-transformers/[\\w-]+"):
        assert re.search(rf"\| {name} \| [0-9a-f]{{40}} \| apache-2.0 \|", card)
    assert json.loads((model_folder / "manifest.json").read_bytes())["training"]["groups"] == 63
