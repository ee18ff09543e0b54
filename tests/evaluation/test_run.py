import json
import shutil
import zipfile

import pytest

import entrep


def answers(path):
    with zipfile.ZipFile(path) as archive:
        [name] = archive.namelist()
        return json.loads(archive.read(name))


@pytest.fixture(scope="module")
def scores(model, phantoms):
    return entrep.evaluate(model, phantoms / "test")


def test_the_model_learns_all_three_tracks(scores):
    assert scores.synthetic
    assert scores.classification.accuracy > 0.7
    assert scores.image_to_image.mrr > 0.7
    assert scores.text_to_image.mrr > 0.6
    assert scores.frame_to_description > 0.6


@pytest.mark.parametrize("depth", [{"top": 1000}, {"trec": True}])
def test_full_lists_score_as_the_evaluation_does(model, phantoms, scores, tmp_path, depth):
    entrep.submit(model, phantoms / "test", out=tmp_path, **depth)
    scored = entrep.score(phantoms / "test", tmp_path)
    for track in ("classification", "image_to_image", "text_to_image"):
        assert getattr(scored, track) == getattr(scores, track)


def test_answers_do_not_depend_on_names_or_records(model, phantoms, frames, tmp_path):
    blind = tmp_path / "blind"
    (blind / "imgs").mkdir(parents=True)
    alias = {frame.name: f"{99 - number}.png" for number, frame in enumerate(frames)}
    for frame in frames:
        shutil.copy(frame, blind / "imgs" / alias[frame.name])
    (blind / "t2i.csv").write_text("\n".join(entrep.read_dataset(phantoms / "test").text_pairs))
    seen = [*map(answers, entrep.submit(model, phantoms / "test", out=tmp_path / "a"))]
    unseen = [*map(answers, entrep.submit(model, blind, out=tmp_path / "b"))]
    assert set(seen[0].values()) <= set(range(7))
    assert [{alias.get(k, k): alias.get(v, v) for k, v in track.items()} for track in seen] == unseen


def test_an_unreadable_frame_stays_in_the_denominator(model, frames, lay):
    [answer] = model.classify(frames[0])
    root = lay(
        {
            "a.png": frames[0].read_bytes(),
            "b.png": b"",
            "cls.json": {"a.png": answer.region, "b.png": "throat"},
        }
    )
    scores = entrep.evaluate(model, root)
    assert (scores.classification.accuracy, [s.path.name for s in scores.skipped]) == (0.5, ["b.png"])
