"""The public calls as a notebook uses them: frames in memory, DataFrames and HTML."""

import base64
import csv
import io
import json
import pickle
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_model import TINY_MODEL

import entrep
from entrep import EntrepError, Library, Model
from entrep.core.notebook import MAX_PICTURES, SYNTHETIC, html_table
from entrep.inference import engine_of
from entrep.scoring.judge import Scores
from entrep.scoring.metrics import class_scores

FRAMES = sorted((TINY_MODEL.parent / "frames").iterdir())
BLACK = np.zeros((48, 64, 3), np.uint8)
MARKUP = "<img src=x onerror=alert(1)>"
FORMS = {
    "image": lambda path: Image.open(io.BytesIO(path.read_bytes())),
    "array": lambda path: np.asarray(FORMS["image"](path)),
    "bytes": Path.read_bytes,
    "file": lambda path: io.BytesIO(path.read_bytes()),
}


@pytest.fixture(scope="module")
def small():
    return Model.load(TINY_MODEL)


@pytest.fixture
def archive(small, tmp_path):
    with Library.open(tmp_path / "library", model=small) as library:
        yield library


def pictures_in(result):
    sources = re.findall(r'<img src="data:image/jpeg;base64,([^"]+)"', result._repr_html_())
    return [Image.open(io.BytesIO(base64.b64decode(source))) for source in sources]


@pytest.mark.parametrize("form", FORMS)
def test_a_model_answers_a_frame_in_memory_as_it_does_its_file(small, form):
    path, name, frame = FRAMES[0], Path("<frame 0>"), FORMS[form](FRAMES[0])
    assert small.classify(frame) == [replace(small.classify(path)[0], path=name)]
    assert np.array_equal(small.embed(frame)[0].vector, small.embed(path)[0].vector)
    assert small.describe(frame) == replace(small.describe(path), path=name)


def test_an_array_is_explained_as_its_file_is(small):
    explained = small.explain(FORMS["array"](FRAMES[0]))
    assert np.array_equal(explained.evidence, small.explain(FRAMES[0]).evidence)


@pytest.mark.parametrize("exact_below", [1000, 2])
def test_a_library_answers_a_frame_in_memory_as_it_does_its_file(archive, exact_below):
    archive._session._indexes.exact_below = exact_below
    archive.add(FRAMES[1:3], patient="A")
    archive.add(FRAMES[3:], patient="B")
    for path in FRAMES[:2]:  # Only the second is stored, and it must not find itself or its patient.
        for convert in (FORMS["image"], FORMS["file"]):
            assert archive.similar(convert(path)) == archive.similar(path) != []
            cases = archive.similar(convert(path), other_patients=True)
            assert cases == archive.similar(path, other_patients=True)
            assert archive.describe(convert(path)).descriptions == archive.describe(path).descriptions


def test_a_list_keeps_its_order_and_names_frames_by_their_index(small):
    frames = [FORMS["array"](FRAMES[0]), FRAMES[1], b"<html>", FORMS["file"](FRAMES[2])]
    for results in (small.classify(frames), small.embed(frames)):
        assert [result.path for result in results] == [Path("<frame 0>"), FRAMES[1], Path("<frame 3>")]
        assert [(file.path, file.cause[:9]) for file in results.skipped] == [(Path("<frame 2>"), "not a PNG")]
        assert {type(item.path) for item in (*results, *results.skipped)} == {type(Path())}
    report = small.classify(frames).report
    assert (report.files, report.read, report.named) == (4, 3, 1)


def test_a_library_keeps_copies_of_frames_in_memory(archive, small, tmp_path):
    frames = [convert(path) for convert, path in zip(FORMS.values(), FRAMES, strict=False)]
    added = archive.add([*frames, b"<html>", Image.new("L", (0, 0))], patient="A")
    assert (added.added, added.report.files, added.report.named) == (4, 6, 2)
    assert sorted(str(file.path) for file in added.skipped) == ["<frame 4>", "<frame 5>"]
    assert archive.add(frames, patient="A").known == 4
    hits = archive.similar(FRAMES[6], patient="A")
    assert all(hit.path.is_relative_to(tmp_path / "library/uploads") for hit in hits)
    copies, originals = small.embed([hit.path for hit in hits]), small.embed(FRAMES[:4])
    assert {e.vector.tobytes() for e in copies} == {e.vector.tobytes() for e in originals}
    checked = archive.check()
    assert (checked.missing, checked.problems, checked.leftovers) == (0, [], 0)
    assert archive.export(archive.frames(), tmp_path / "out.zip").frames == 4
    assert archive.remove(archive.frames()) == 4
    assert [*(tmp_path / "library/uploads").rglob("*/*")] == []
    with pytest.raises(EntrepError, match="two calls"):
        archive.add([FRAMES[0], BLACK])


def test_probabilities_cover_every_class_and_agree_with_the_answer(small):
    prediction, flagged = small.classify([FRAMES[0], BLACK])
    probabilities = prediction.probabilities
    assert set(probabilities) == set(small.labels.names)
    assert sum(probabilities.values()) == pytest.approx(1, abs=1e-5)
    assert max(probabilities.items(), key=lambda item: item[1]) == (prediction.region, prediction.probability)
    assert flagged.probabilities is None and len({prediction, flagged}) == 2


def test_an_uncalibrated_model_gives_no_probabilities(small):
    engine = engine_of(small)
    heads = replace(engine.heads, region=replace(engine.heads.region, temperature=None))
    predictions = Model(engine.with_heads(heads)).classify(FRAMES[0])
    assert predictions[0].region and predictions[0].probabilities is None
    assert not any(column.startswith("probability_") for column in predictions.to_dataframe())


def test_the_command_gives_probabilities_and_keeps_its_columns(cli, small):
    expected, command = small.classify(FRAMES[0])[0].probabilities, ("classify", TINY_MODEL, FRAMES[0])
    assert json.loads(cli(*command, "--json").out)["predictions"][0]["probabilities"] == expected
    released = "path,region,probability,organ,organ_probability,type,type_probability,flag"
    assert cli(*command, "--csv").out.splitlines()[0] == released
    [row] = csv.DictReader(io.StringIO(cli(*command, "--csv", "--probabilities").out))
    assert [*row][:8] == released.split(",")
    assert {name: float(row[f"probability_{name}"]) for name in small.labels.names} == expected


def test_results_turn_into_dataframes(small, archive):
    predictions = small.classify([FRAMES[0], BLACK])
    table = predictions.to_dataframe()
    assert table["path"].tolist() == [str(FRAMES[0]), "<frame 1>"]
    assert table["probability_throat"][0] == predictions[0].probabilities["throat"]
    assert table["probability_throat"].isna().tolist() == [False, True]
    assert [*small.classify(BLACK).to_dataframe()] == [*table]
    embeddings = small.embed(FRAMES[:2])
    assert np.array_equal(embeddings.to_dataframe().set_index("path"), [e.vector for e in embeddings])
    empty = archive.similar(FRAMES[0]).to_dataframe()
    archive.add(FRAMES[1:])
    hits = archive.similar(FRAMES[0], k=2)
    rows = hits.to_dataframe()[["rank", "score", "path"]].to_numpy().tolist()
    assert rows == [[1, hits[0].score, str(hits[0].path)], [2, hits[1].score, str(hits[1].path)]]
    assert (len(empty), [*empty]) == (0, [*hits.to_dataframe()])


def test_without_pandas_only_the_dataframe_is_refused(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    predictions = small.classify(entrep.read_dataset([{"Path": FRAMES[0]}]).records[0].path)
    assert len(pictures_in(predictions)) == 1
    with pytest.raises(EntrepError, match="pip install pandas"):
        predictions.to_dataframe()


def test_predictions_show_their_own_pictures_and_escape_names(small, tmp_path):
    named, gone = (shutil.copy(FRAMES[0], tmp_path / name) for name in (f"{MARKUP}.png", "gone.png"))
    predictions = small.classify([named, gone, BLACK])
    gone.unlink()
    shown = pickle.loads(pickle.dumps(predictions))._repr_html_()
    assert MARKUP not in shown and "&lt;img src=x" in shown
    assert shown.count("No picture") == 1 and "flagged as too-dark" in shown and SYNTHETIC in shown
    assert [np.asarray(picture).any() for picture in pictures_in(predictions)] == [True, False]


def test_a_long_list_shows_its_first_frames(small):
    predictions = small.classify([BLACK] * (MAX_PICTURES + 1))
    assert len(pictures_in(predictions)) == MAX_PICTURES
    assert f"The first {MAX_PICTURES} of {MAX_PICTURES + 1} frames" in predictions._repr_html_()


def test_hits_show_pictures_after_the_library_is_closed_and_escape_descriptions(archive):
    archive.add(FRAMES)
    archive.correct(archive.frames()[1], description=MARKUP)
    hits = archive.similar(FRAMES[0])
    archive.close()
    assert len(pictures_in(hits)) == len(FRAMES) - 1
    assert MARKUP not in hits._repr_html_() and "&lt;img src=x" in hits._repr_html_()
    assert SYNTHETIC in hits._repr_html_()
    assert [*hits.body()] == ["hits", "reading", "warnings", "subject", "clauses"]


def test_scores_show_percent_and_give_fractions():
    quarter = class_scores(dict.fromkeys("abcd", "ear"), {"a": "ear"})
    scores = Scores(classification=quarter, finding_auc={MARKUP: 0.5})
    assert scores.to_dataframe()[["task", "accuracy", "synthetic"]].to_numpy().tolist() == [
        ["classification", 0.25, False]
    ]
    shown = scores._repr_html_()
    assert ">25.0</td>" in shown and "mrr" not in shown and "&lt;img src=x" in shown
    assert SYNTHETIC not in shown and SYNTHETIC in replace(scores, synthetic=True)._repr_html_()


def test_a_table_escapes_all_text_and_takes_rows_in_either_form():
    shown = html_table([MARKUP, "b"], [[MARKUP, 0.5]], notes=[MARKUP])
    assert shown.count("&lt;img") == 3 and "<img" not in shown and ">0.500<" in shown
    assert shown == html_table([MARKUP, "b"], [{"b": 0.5, MARKUP: MARKUP}], notes=[MARKUP])


def test_adapting_takes_frames_in_memory(tiny, tmp_path):
    frames = [*np.random.default_rng(0).integers(0, 256, (8, 32, 32, 3), np.uint8)]
    with pytest.raises(EntrepError, match="found 7"):
        entrep.adapt([*frames[:7], Image.fromarray(frames[0])], tmp_path / "out")
    out = entrep.adapt(frames, tmp_path / "out", encoder=tiny / "test_resnet", epochs=1)
    assert (out / "model.safetensors").is_file()


def test_an_image_whose_file_was_closed_unread_is_not_called_damaged(frames):
    with Image.open(frames[0]) as image:
        pass
    with pytest.raises(entrep.EntrepError, match="closed before it was read"):
        entrep.Model.load(TINY_MODEL).classify(image)
