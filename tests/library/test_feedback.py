"""Review, corrections and lessons, on synthetic frames."""

import sys

import numpy as np
import pytest
from media import write_dicom
from PIL import Image

import entrep
from entrep import EntrepError, Library
from entrep.library.service import LibraryService
from entrep.library.storage.changes import changes_of_frame
from entrep.model.engine import Engine
from entrep.model.heads.bundle import Heads
from entrep.model.manifest import HEADS, write_model


def regions_of(library):
    snapshot = library._session.snapshot()
    return [snapshot.region_columns.predicted[row] for row in range(len(snapshot))]


def test_a_correction_has_an_author_outlasts_an_import_and_can_be_undone(filled, phantoms):
    frame = filled.frames(region="throat")[0]
    first = filled.correct(frame, region="Nose Left", description="dị vật", author="Lan")
    filled.add(phantoms / "test")
    [hit] = filled.search("foreign body")
    assert (hit.frame, hit.label, hit.wordings, first.author) == (frame, "nose-left", ("dị vật",), "Lan")
    second = filled.correct(frame, region="ear")
    assert frame in filled.frames(region="ear")
    assert filled.undo(second.id, author="Minh").undone_by == "Minh"
    assert frame in filled.frames(region="nose-left")
    filled.undo(first.id)
    assert frame in filled.frames(region="throat") and filled.search("foreign body") == []
    with pytest.raises(EntrepError, match="undone already"):
        filled.undo(first.id)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"region": "nose-lft"}, "Did you mean"),
        ({"type": "odd"}, "not a type"),
        ({}, "Give a"),
        ({"description": "a" * 2001}, "at most"),
    ],
)
def test_a_bad_label_is_refused(filled, values, message):
    with pytest.raises(EntrepError, match=message):
        filled.correct(1, **values)


def test_a_side_that_the_model_doubts_is_reviewed_first_until_someone_settles_it(
    filled, model, examples, tmp_path
):
    [seen] = model.classify(examples["ear-left"])
    other = model.labels.mirror_of(seen.region)
    laterality = other.partition("-")[2][0].upper()
    filled.add(
        write_dicom(tmp_path / "a.dcm", [Image.open(examples["ear-left"])], ImageLaterality=laterality)
    )
    frame, prompts = filled.frames()[-1], filled.review(50)
    doubted = [prompt.frame for prompt in prompts if prompt.reason == "side"]
    assert frame in doubted and doubted == [prompt.frame for prompt in prompts[: len(doubted)]]
    assert frame in filled.frames(region=other) and frame not in filled.frames(region=seen.region)
    filled.correct(frame, region=seen.region)
    assert frame not in [prompt.frame for prompt in filled.review(50)]
    assert frame in filled.frames(region=seen.region)


def test_a_label_that_the_model_disputes_comes_before_those_it_agrees_with(filled, examples, lay):
    filled.add(lay({"a.png": examples["throat"].read_bytes(), "t.csv": "Path,Class\na.png,vc-open"}))
    prompt = next(prompt for prompt in filled.review() if prompt.reason != "side")
    assert (prompt.label, prompt.region, prompt.reason) == ("vc-open", "throat", "label")


def test_a_mark_moves_a_hit_for_every_wording_of_its_search_only(filled):
    hits = filled.search("otitis media", k=3)
    change = LibraryService.of(filled).mark(hits.subject, hits[0].frame, False, "Lan")
    assert [hit.frame for hit in filled.search("viêm tai giữa", k=2)] == [hit.frame for hit in hits[1:]]
    assert {hit.relevant for hit in filled.search("ear", k=30)} == {None}
    filled.undo(change.id)
    assert filled.search("otitis media", k=3) == hits


def test_a_lesson_changes_nothing_until_it_is_accepted_and_can_be_undone(filled, model):
    before = regions_of(filled)
    for frame in (throats := filled.frames(region="throat")):
        filled.correct(frame, region="vc-closed")
    lesson = filled.learn()
    assert lesson.synthetic and regions_of(filled) == before
    change = filled.accept(lesson.id)
    after = regions_of(filled)
    assert {after[frame - 1] for frame in throats} == {"vc-closed"}
    organs = [[name.split("-")[0] for name in regions] for regions in (before, after)]
    assert [a for n, (a, b) in enumerate(zip(*organs, strict=True), 1) if a != b and n not in throats] == []
    assert filled.check().problems == []
    with Library.open(filled._session.store.folder) as again:
        assert regions_of(again) == after
    filled.undo(change.id)
    assert regions_of(filled) == before


def test_a_few_corrections_do_not_make_a_trained_model_forget(library, model, frames):
    library.add(frames)
    before, hits = regions_of(library), [hit.frame for hit in library.search("otitis media", k=4)]
    library.correct(1, region=before[0])
    lesson = library.learn()
    library.accept(lesson.id)
    confident = [n for n, prediction in enumerate(model.classify(frames)) if prediction.probability > 0.75]
    assert lesson.comparisons == [] and len(confident) >= 12
    assert [regions_of(library)[n] for n in confident] == [before[n] for n in confident]
    assert {hit.frame for hit in library.search("otitis media", k=4)} == set(hits)


def test_a_new_finding_is_learnt_from_marks_and_descriptions(filled):
    assert "cholesteatoma" in filled.search("cholesteatoma").warnings[0]
    inflamed = filled.frames(finding="otitis media")
    subject = filled.search("cholesteatoma").subject
    for frame in inflamed[:2]:
        LibraryService.of(filled).mark(subject, frame, True, "Lan")
    filled.correct(inflamed[2], description_en="cholesteatoma")
    filled.accept(filled.learn().id)
    hits = filled.search("cholesteatoma", k=4)
    assert hits.warnings == [] and {hit.frame for hit in hits} == set(inflamed)


@pytest.fixture(scope="module")
def untaught(model_folder, tmp_path_factory):
    """The same encoders with no heads, as training on frames without labels leaves them."""
    engine, folder = Engine(model_folder), tmp_path_factory.mktemp("untaught") / "model"
    files = {name: engine.content(name) for name in engine.manifest.files}
    files[HEADS] = Heads(engine.heads.width, engine.heads.quality_limits).to_bytes()
    write_model(folder, files, **engine.manifest.model_dump(exclude={"files"}))
    return entrep.Model.load(folder)


def test_a_model_with_no_heads_learns_from_nothing_and_without_torch(
    untaught, phantoms, frames, tmp_path, monkeypatch
):
    for name in [
        name
        for name in (*sys.modules, "torch", "entrep.training")
        if name.startswith(("torch", "entrep.training"))
    ]:
        monkeypatch.setitem(sys.modules, name, None)
    truth = {record.path: record for record in entrep.read_dataset(phantoms / "test").records}
    with Library.open(tmp_path / "library", model=untaught) as library:
        library.add(frames)
        with pytest.raises(EntrepError, match="nothing to learn from"):
            library.learn()
        for prompt in library.review(24):
            record = truth[prompt.path]
            assert prompt.reason == "new"
            library.correct(
                prompt.frame, region=record.region, type=record.type, description_en=record.description_en
            )
        lesson = library.learn()
        region = lesson.comparisons[0]
        assert (region.task, region.frames, region.before) == ("region", 24, None) and 0 < region.after < 24
        library.accept(lesson.id)
        assert truth[library.search("họng", k=1)[0].path].region == "throat"
        assert len(library.review()) == 4
        # The lesson in use has seen these frames, so "before" must be its held-out figure and no better.
        assert library.learn().comparisons[0].before == region.after


def test_changing_the_model_keeps_every_label(library, untaught, frames, lay, tmp_path):
    root = lay({f"{n}.png": frames[n].read_bytes() for n in (0, 9, 20)})
    library.add(root)
    change = library.correct(1, region="throat", description="dị vật", author="Lan")
    library.accept(library.learn().id)
    old = library._session.snapshot().vectors.image.copy()
    assert not library.rebuild().lesson_lost and np.array_equal(
        library._session.snapshot().vectors.image, old
    )
    (root / "0.png").unlink()
    assert vars(library.rebuild(untaught)) == {"frames": 3, "from_thumbnails": 1, "lesson_lost": True}
    with Library.open(tmp_path / "library") as again:
        assert again.frames(region="throat", finding="foreign body") == [1]
        assert regions_of(again) == [None] * 3 and again.check().problems == []
        assert changes_of_frame(again._session.store, 1) == [change]
    assert [path.name for path in (tmp_path / "library/models").iterdir()] == [untaught.fingerprint]
