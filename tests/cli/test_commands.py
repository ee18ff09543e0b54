import csv
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep.cli.main import app, run
from entrep.core.progress import report_skipped
from entrep.core.records import Skipped

DOCS = Path(__file__).parents[2] / "docs"


def test_table_json_and_csv_give_pythons_answer(cli, model, model_folder, frames):
    [expected] = model.classify(frames[0])
    command = ("classify", model_folder, frames[0])
    assert f"{frames[0]}  {expected.region}" in cli(*command).out
    assert json.loads(cli(*command, "--json").out)["predictions"] == [
        vars(expected) | {"path": str(frames[0])}
    ]
    [row] = csv.DictReader(io.StringIO(cli(*command, "--csv").out))
    assert (row["region"], float(row["probability"])) == (expected.region, expected.probability)


def test_a_file_name_stays_text(cli, model_folder, frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = shutil.copy(frames[0], "=1+1 [bold]\x1b[2J.png")
    assert cli("classify", model_folder, name, "--csv").out.splitlines()[1].startswith("'=1+1")
    assert "=1+1 [bold]\ufffd[2J.png" in cli("classify", model_folder, name).out


def test_a_skipped_file_shows_in_the_summary_and_the_status(cli, model_folder, frames, lay, tmp_path):
    root = lay({"good.png": frames[0].read_bytes(), "page.jpg": "<html>"})
    done = cli("index", root, "--library", tmp_path / "library", "--model", model_folder)
    assert done.status == 3
    assert "Added 1, already there 0, skipped 1" in done.out
    assert f"skipped {root / 'page.jpg'}: not a PNG" in done.err


def test_a_sheet_shows_the_query_and_its_hits_and_spares_other_pictures(
    cli, library_folder, frames, tmp_path
):
    for _ in range(2):
        assert cli("similar", library_folder, frames[0], "-k", 6, "--sheet", tmp_path / "s.png").status == 0
    sheet = np.asarray(Image.open(tmp_path / "s.png"), int)
    middles = [
        sheet[100 + row * 266 :][:90, 70 + column * 230 :][:, :90] for row in (0, 1) for column in range(5)
    ]
    assert [bool(middle.std() > 5) for middle in middles] == [True] * 7 + [False] * 3
    frame = shutil.copy(frames[0], tmp_path / "frame.png")
    assert "not drawn by entrep" in cli("search", library_folder, "ear", "--sheet", frame).err


def test_embed_saves_unit_vectors(cli, model_folder, frames, tmp_path):
    assert cli("embed", model_folder, *frames[:2], "--out", tmp_path / "v.npz").status == 0
    saved = np.load(tmp_path / "v.npz")
    assert saved["paths"].tolist() == [str(frame) for frame in frames[:2]]
    assert np.linalg.norm(saved["vectors"], axis=1) == pytest.approx([1, 1])


def test_scores_of_phantoms_are_called_synthetic(cli, phantoms):
    out = cli("score", phantoms / "test", phantoms / "test/cls.json").out
    assert "100.0" in out and "Synthetic" in out


def test_phantoms_split_and_inspect_work_together(cli, tmp_path):
    cli("phantoms", tmp_path / "p", "--cases", 1)
    cli("split", tmp_path / "p", "--out", tmp_path / "s")
    out = cli("inspect", tmp_path / "s").out
    assert "14 synthetic frames" in out and "Groups: 7" in out and "leak between splits: 0" in out


@pytest.mark.parametrize(
    "command",
    [
        "inspect gone",
        "split gone --out s",
        "train gone --out m",
        "classify gone {frame}",
        "classify {model} gone",
        "index gone --library l --model {model}",
        "index gone",
        "describe gone {frame}",
        "describe {model} gone",
        "similar gone {frame}",
        "similar {library} gone",
        "search gone ear",
        "embed {model} gone",
        "submit {model} gone",
        "evaluate {model} gone",
        "score {data} gone",
    ],
)
def test_a_missing_path_is_one_line(
    cli, model_folder, library_folder, frames, tmp_path, monkeypatch, command
):
    monkeypatch.chdir(tmp_path)
    places = {
        "model": model_folder,
        "library": library_folder,
        "frame": frames[0],
        "data": frames[0].parents[1],
    }
    done = cli(*(word.format(**places) for word in command.split()))
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert done.err.startswith("error: gone: no ")
    assert list(tmp_path.iterdir()) == []


def test_using_a_model_needs_no_training_package(model_folder, library_folder, frames):
    commands = [["classify", str(model_folder), str(frames[0])], ["search", str(library_folder), "tai"]]
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "timm", "onnx", "sklearn"]))
from entrep.cli.main import run
print([run(command) for command in {[*commands, ["train", "x", "--out", "y"]]}])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.endswith("[0, 0, 1]\n")
    assert 'pip install ".[train]"' in done.stderr


def test_every_command_option_and_public_name_is_documented():
    manual = (DOCS / "commands.md").read_text(encoding="utf-8")
    commands = list(typer.main.get_command(app).commands.items())
    for name, command in commands:
        commands += [(f"{name} {word}", own) for word, own in getattr(command, "commands", {}).items()]
        assert f"entrep {name}" in manual
        assert [p.opts[0] for p in command.params if p.opts[0][0] == "-" and p.opts[0] not in manual] == []
    reference = (DOCS / "python.md").read_text(encoding="utf-8")
    assert [name for name in entrep.__all__ if getattr(entrep, name).__name__ not in reference] == []


def test_a_server_ends_well_although_an_upload_skipped_a_file(monkeypatch, tmp_path):
    def serve_app(*_):
        report_skipped(Skipped(Path("a.png"), "the file is empty"))

    monkeypatch.setattr("entrep.web.serving.serve_app", serve_app)
    assert run(["serve", str(tmp_path / "library"), "--model", str(TINY_MODEL)]) == 0
