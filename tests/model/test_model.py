import json
import os
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from entrep import EntrepError, Model
from entrep.data.phantoms.frames import Case, draw


@pytest.fixture
def copy(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model", copy_function=os.link)


def rewrite(path, content):
    path.unlink()
    path.write_bytes(content)


def test_an_answer_does_not_depend_on_its_batch(model, frames):
    assert model.classify(frames[3]) == model.classify(frames[:6])[3:4]
    assert np.array_equal(model.embed(frames[3])[0].vector, model.embed(frames[5::-1])[2].vector)


def test_a_bad_file_is_skipped_and_the_rest_go_on(model, frames, lay):
    bad = lay({"cut.png": frames[0].read_bytes()[:500]}) / "cut.png"
    results = model.classify([frames[0], bad, frames[1]])
    assert [p.path for p in results] == frames[:2]
    assert [(s.path, s.cause[:9]) for s in results.skipped] == [(bad, "truncated")]


def test_a_black_frame_is_flagged_and_gets_no_probability(model, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "black.png")
    [prediction] = model.classify(tmp_path / "black.png")
    assert (prediction.flag, prediction.probability) == ("too-dark", None)


def test_words_mean_the_same_in_any_case_and_unicode_form(model):
    other = unicodedata.normalize("NFD", "  TAI  Trái ")
    assert np.array_equal(model.embed_text("tai trái"), model.embed_text(other))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 3, "new": 1}, "newer than this entrep"),
        ({"files": {"../x": "0"}}, "should match pattern"),
        ({"kind": "x"}, "not the manifest"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_is_refused(copy, change, message):
    rewrite(
        copy / "manifest.json",
        json.dumps(json.loads((copy / "manifest.json").read_bytes()) | change).encode(),
    )
    with pytest.raises(EntrepError, match=message):
        Model.load(copy)


def test_a_damaged_encoder_is_an_error_and_not_a_skipped_frame(copy, frames):
    rewrite(copy / "image.onnx", b"half")
    with pytest.raises(EntrepError, match=r"image\.onnx: does not match"):
        Model.load(copy).classify(frames[0])


def test_a_model_names_its_weights_and_no_path_of_this_machine(model_folder):
    origin = json.loads((model_folder / "manifest.json").read_bytes())["image_encoders"][0]["origin"]
    assert (origin["name"], origin["licence"]) == ("facebook/dinov2-small", "apache-2.0")
    assert not any(b"site-packages" in file.read_bytes() for file in model_folder.glob("*.onnx"))


def test_a_blurred_frame_and_a_page_of_text_are_flagged(model, frames, tmp_path):
    Image.open(frames[0]).filter(ImageFilter.GaussianBlur(8)).save(tmp_path / "a.png")
    page = Image.new("RGB", (320, 240), "white")
    ImageDraw.Draw(page).text((9, 9), "Discharge summary, page one of two\n" * 9, fill="black", font_size=18)
    page.save(tmp_path / "b.png")
    assert [(p.flag, p.region) for p in model.classify(tmp_path)] == [("blurred", None), ("unfamiliar", None)]
    assert sum(bool(p.flag) for p in model.classify(frames)) <= 1


def test_an_organ_is_surer_than_its_side(model, frames):
    sided = [p for p in model.classify(frames) if p.region in ("ear-left", "ear-right")]
    assert sided and all(p.organ == "ear" and p.organ_probability > p.probability for p in sided)


def test_the_evidence_for_open_cords_lies_on_the_glottis(model, tmp_path):
    draw(Case("vc-open", 7), size=(160, 120)).save(tmp_path / "a.png")
    found = model.explain(tmp_path / "a.png")
    row, column = np.unravel_index(found.evidence.argmax(), found.evidence.shape)
    assert found.prediction.region == "vc-open"
    assert 1 <= row <= 5 and 2 <= column <= 5
