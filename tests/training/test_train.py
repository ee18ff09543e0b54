import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
from PIL import Image

import entrep
from entrep import EntrepError
from entrep.model.encoders import ImageEncoder


@pytest.fixture
def unlabelled(frames, lay):
    return lay({f"{number}.png": frame.read_bytes() for number, frame in enumerate(frames[:8:2])})


def test_three_classes_that_are_not_ent_train_and_search(shapes, tmp_path, capsys):
    model = entrep.train(shapes, tmp_path / "model")
    told = capsys.readouterr().err
    assert 'Using the "train" split' in told and "No type head" in told and "only the classes' names" in told
    assert entrep.evaluate(model, shapes).classification.accuracy == 1
    with entrep.Library.open(tmp_path / "library", model=model) as library:
        library.add(shapes / "test")
        assert {hit.path.parent.name for hit in library.search("triangle", k=3)} == {"triangle"}
        assert library.similar(shapes / "train/circle/0.png", k=1)[0].path.parent.name == "circle"


def test_frames_without_labels_give_a_model_that_only_compares(unlabelled, tiny, tmp_path, capsys):
    model = entrep.train(unlabelled, tmp_path / "model", encoder=tiny / "dinov2")
    told = capsys.readouterr().err
    assert told.count(" head: ") == 3 and "learns from augmented views" in told
    assert len(model.embed(unlabelled)) == 4
    with pytest.raises(EntrepError, match="no region or type head"):
        model.classify(unlabelled)
    with pytest.raises(EntrepError, match="no text head"):
        model.embed_text("ear")


def test_the_command_takes_several_datasets_and_splits(lay, tiny, cli, tmp_path):
    root = lay(dict.fromkeys(["a/train/0.png", "a/validation/1.png", "a/test/2.png", "b/3.png", "b/4.png"]))
    options = "--split", "train", "--split", "validation", "--encoder", tiny / "dinov2"
    done = cli("train", root / "a", root / "b", "--out", tmp_path / "model", *options)
    assert "on 4 frames" in done.out and '1 frame in the "test" split' in done.err


def test_frames_as_soft_as_the_training_frames_are_not_flagged(tiny, tmp_path):
    (tmp_path / "flat").mkdir()
    for shade in range(4):
        Image.new("RGB", (32, 32), (200, 60 * shade, 0)).save(tmp_path / f"flat/{shade}.png")
    rows = "".join(f"\n{shade}.png,{'ab' * (shade // 2)}normal" for shade in range(4))
    (tmp_path / "flat/t.csv").write_text("Path,Type" + rows)
    model = entrep.train(tmp_path / "flat", tmp_path / "model", encoder=tiny / "dinov2")
    assert [(p.flag, bool(p.type)) for p in model.classify(tmp_path / "flat")] == [(None, True)] * 4


def test_a_library_refuses_another_model(unlabelled, tiny, library_folder, tmp_path):
    other = entrep.train(unlabelled, tmp_path / "model", encoder=tiny / "dinov2")
    with pytest.raises(EntrepError, match=r"built by another model.*library rebuild"):
        entrep.Library.open(library_folder, model=other)


def test_training_again_encodes_nothing_and_gives_the_same_model(model, phantoms, tmp_path, monkeypatch):
    moved = shutil.copytree(phantoms / "train", tmp_path / "moved")
    monkeypatch.setattr(ImageEncoder, "read", lambda *_: pytest.fail("a frame was encoded again"))
    assert entrep.train(moved, tmp_path / "again").fingerprint == model.fingerprint


def test_a_model_is_replaced_only_if_nothing_else_is_in_its_folder(unlabelled, tiny, tmp_path):
    for _ in range(2):
        entrep.train(unlabelled, tmp_path / "model", encoder=tiny / "dinov2")
    (tmp_path / "model/notes.txt").write_text("mine")
    with pytest.raises(EntrepError, match="already holds other files"):
        entrep.train(unlabelled, tmp_path / "model", encoder=tiny / "dinov2")


def test_the_type_is_given_only_for_regions_that_had_one(phantoms, model_folder, tmp_path):
    data = entrep.read_dataset(phantoms / "train")
    records = tuple(r if r.region == "throat" else replace(r, type=None) for r in data.records)
    predictions = entrep.train(replace(data, records=records), tmp_path / "model", recipe="fast").classify(
        phantoms / "test"
    )
    assert {p.region for p in predictions if p.type} == {"throat"}


@pytest.mark.parametrize("name", ["./dinov2", "dinov2", "data/dinov2", "/nowhere/dinov2"])
def test_a_mistyped_folder_is_not_downloaded(unlabelled, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EntrepError, match="no such folder"):
        entrep.train(unlabelled, "model", encoder=name)


def test_a_failed_download_is_one_line(unlabelled, tmp_path):
    with socket.socket() as closed:  # Bound and not listening, so every connection is refused.
        closed.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        command = [sys.executable, "-m", "entrep", "train", unlabelled, "--out", tmp_path / "model"]
        done = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True)
    assert done.returncode == 1
    assert [line[:50] for line in done.stderr.splitlines()[1:]] == [
        "error: facebook/dinov2-small: the download failed "
    ]
    assert not (tmp_path / "model").exists()
