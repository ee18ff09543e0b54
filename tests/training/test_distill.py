import numpy as np
import pytest
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep.data.scan import scan_dataset
from entrep.fitting.views import View
from entrep.imaging.preprocess import Preprocess
from entrep.inference import engine_of
from entrep.training import distill as distilling
from entrep.training.features import camera_view
from entrep.training.nn import distillation
from entrep.training.nn.image_cache import ViewCache
from entrep.training.pretrained import locate


def organs(model, frames):
    engine = engine_of(model)
    return [
        engine.predict_unchecked(*encoded).organ for encoded in engine.encode_files(frames, "Encoding", [])
    ]


def test_a_student_takes_after_its_teacher_and_makes_a_library(
    model, phantoms, frames, tiny, tmp_path, monkeypatch
):
    # The tiny encoder's weights are random: it has no features to keep. Two views keep the test short.
    monkeypatch.setattr(distilling, "_CAMERA_VIEWS", 0)
    monkeypatch.setattr(distillation, "_DRIFT_WEIGHT", 0)
    student = entrep.distill(
        model, phantoms / "train", tmp_path / "s", unlabelled=frames[:4], encoder=tiny / "dinov2", epochs=25
    )
    pairs = [*zip(organs(student, frames[4:]), organs(model, frames[4:]), strict=True)]
    # Always naming one organ would agree a third of the time.
    assert sum(own == taught for own, taught in pairs) >= 14
    assert student.embed_text("tai").tolist() == model.embed_text("tai").tolist()
    with entrep.Library.open(tmp_path / "library", model=student) as library:
        library.add(frames)
        assert library.search("vocal cords", k=1)[0].region.startswith("vc-")


def test_a_student_does_not_replace_its_teacher(model_folder, phantoms):
    with pytest.raises(entrep.EntrepError, match="in another folder"):
        entrep.distill(model_folder, phantoms / "train", model_folder)


def test_another_held_out_split_is_another_student(phantoms, tiny, monkeypatch):
    keys, scanned = set(), scan_dataset(entrep.read_dataset(phantoms / "test"))
    monkeypatch.setattr(distilling, "tuned_graph", lambda key, *_: keys.add(key) or ())
    for held in (np.arange(28) < 4, np.arange(28) > 23):
        distilling._student(locate(tiny / "test_resnet"), distilling.STUDENT, scanned, [], {}, held, 0)
    assert len(keys) == 2


def test_a_released_teacher_gives_a_student_that_flags_a_chequerboard(phantoms, frames, tiny, tmp_path):
    student = entrep.distill(
        TINY_MODEL, phantoms / "test", tmp_path / "s", encoder=tiny / "test_resnet", epochs=1
    )
    heads = engine_of(student).heads
    squares = np.random.default_rng(0).integers(0, 256, (28, 28, 3), np.uint8)
    board = engine_of(student).encode_image(Image.fromarray(squares).resize((224, 224), 0), (0, 0, 224, 224))
    assert heads.is_unfamiliar(board.features) and heads.domain.is_unfamiliar(board.features)
    assert sum(answer.flag == "unfamiliar" for answer in student.classify(frames)) <= len(frames) // 4
    card = (tmp_path / "s/README.md").read_text("utf-8")
    assert "distilled from the model d12347e6e9bf6a2b" in card and "| Frames | 28 |" in card
    assert "Distilling, training loss" in card and "| Teacher's encoder |" in card


def test_the_student_sees_the_views_that_its_teacher_answers(phantoms):
    scanned = scan_dataset(entrep.read_dataset(phantoms / "test"))
    plain = Preprocess(size=32, mean=(0, 0, 0), std=(1, 1, 1))
    pixels = ViewCache(scanned, [View(), View(2, mirrored=True)], plain)
    mirrored = plain.model_copy(update={"mirror": True})
    expected = [plain(*camera_view(scanned, 3, 0, plain)), mirrored(*camera_view(scanned, 3, 2, plain))]
    assert np.array_equal(pixels.inputs([3, len(scanned.data) + 3]), expected)
