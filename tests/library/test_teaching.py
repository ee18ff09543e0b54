"""From a base model to a taught one, and what a served library does by itself. The frames are synthetic."""

import os
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from tiny_model import TINY_MODEL
from visits import picture

import entrep
from entrep.library.feedback.examples import examples_in
from entrep.library.ingest.capture import options_of
from entrep.library.service import CaptureFolder, LibraryService, preview_capture

NOW = datetime(2024, 1, 31, 9, tzinfo=UTC)


@pytest.fixture
def untaught(tiny_base, tmp_path):
    with LibraryService.open(tmp_path / "library", model=tiny_base) as library:
        yield library


@pytest.fixture
def truth(untaught, phantoms):
    """Add the training phantoms without their labels, and give each frame's record."""
    records = {record.path: record for record in entrep.read_dataset(phantoms / "train").records}
    untaught.add([*records])
    return {entry.frame: records[entry.path] for entry in untaught.browse(0, 999).frames}


def teach(library, truth, answers):
    for _ in range(answers):
        [group] = library.like_groups("region", 1)
        region = truth[group.frames[0].frame].region
        change = library.label_group(
            [e.frame for e in group.frames if truth[e.frame].region == region], {"region": region}, "Lan"
        )
    return change


def test_an_untaught_base_model_searches_descriptions_and_names_nothing(untaught):
    untaught.add([picture(1), picture(2)])
    untaught.correct(2, description_en="earwax")
    assert [(hit.frame, hit.shown) for hit in untaught.search("ráy tai")] == [(2, None)]
    assert [hit.frame for hit in untaught.similar(picture(1))] == [2]
    with pytest.raises(entrep.EntrepError, match="nothing new to save"):
        untaught.save_model(untaught.folder.parent / "out")


def test_frames_without_labels_give_an_image_vector_and_a_flag(untaught, truth):
    before, noise = untaught._session.snapshot().vectors.image, picture(1)
    assert untaught.describe_frame(noise, 1).flag is None
    change = untaught.accept(untaught.learn().id)
    snapshot = untaught._session.snapshot()
    assert not np.array_equal(before, snapshot.vectors.image) and untaught.check().problems == []
    assert untaught.describe_frame(noise, 1).flag == "unfamiliar" and snapshot.flagged.mean() < 0.1
    untaught.undo(change.id)
    assert np.allclose(before, untaught._session.snapshot().vectors.image)


def test_one_side_teaches_its_mirror_image_with_the_other_sides_words(untaught, truth):
    lefts = [frame for frame in truth if truth[frame].region == "ear-left"]
    for frame in lefts:
        untaught.correct(frame, region="ear-left", description="thủng màng nhĩ trái")
    expanded, _ = examples_in(untaught._session.snapshot())[1].with_views()
    assert {(record.region, record.description) for record in expanded.data.records} == {
        ("ear-left", "thủng màng nhĩ trái"),
        ("ear-right", "thủng màng nhĩ phải"),
    }
    untaught.accept(untaught.learn().id)
    assert set(untaught._session.engine().heads.region.classes) == {"ear-left", "ear-right"}


def test_a_group_is_one_change_and_overwrites_nobody(untaught, truth):
    groups = untaught.like_groups("region", 5)
    frames = [entry.frame for group in groups for entry in group.frames]
    assert len(groups) == 5 and len(set(frames)) == len(frames) > 10
    first = [entry.frame for entry in groups[0].frames]
    untaught.correct(first[0], region="throat")
    change = untaught.label_group(first, {"region": "ear"}, "Lan")
    assert untaught.frames(region="ear") == sorted(first[1:])
    assert not {e.frame for group in untaught.like_groups("region", 20) for e in group.frames} & {*first}
    with pytest.raises(entrep.EntrepError, match="answered for these frames"):
        untaught.label_group(first, {"region": "nose"}, "Minh")
    untaught.undo(change.id)
    assert untaught.frames(region="ear") == []


def test_it_learns_by_itself_keeps_one_lesson_and_saves_a_model_that_answers_alike(
    untaught, truth, tmp_path, cli
):
    background = untaught.background_work()
    background.change_preferences({"learns_by_itself": True})
    assert untaught.teaching_progress().wanted == [*untaught.trained_model().manifest.labels.names]
    for _ in range(2):
        teach(untaught, truth, 10)
        assert background.housekeeper.status().learning_due
        background.housekeeper.try_again()
        background.housekeeper.do_what_is_due(NOW)
    status, progress = background.housekeeper.status(), untaught.teaching_progress()
    assert (status.learning_due, status.problems) == (False, {})
    assert untaught._session.store.value("SELECT count(*) FROM lessons") == 1
    assert (
        0
        < sum(own.right for own in progress.regions)
        <= sum(own.held_out for own in progress.regions)
        == untaught.overview().checked
    )
    assert cli("library", "save-model", untaught.folder, "--out", tmp_path / "taught").status == 0
    entries = untaught.browse(0, 20).frames
    saved = entrep.Model.load(tmp_path / "taught")
    assert {p.path: p.region for p in saved.classify([e.path for e in entries])} == {
        e.path: e.region for e in entries
    }
    assert "heads refitted on a library" in (tmp_path / "taught/README.md").read_text("utf-8")
    background.housekeeper.switch_model(saved._engine)
    background.housekeeper.do_what_is_due(NOW)
    assert untaught.overview().model == saved.fingerprint and untaught.check().problems == []


def test_backups_are_made_when_due_and_only_their_own_old_ones_are_deleted(small, tmp_path):
    background = LibraryService.of(small).background_work()
    (drive := tmp_path / "drive").mkdir()
    by_hand = small.backup(drive / "entrep-backup-2020-01-01-000000")
    with pytest.raises(entrep.EntrepError, match="inside the library"):
        background.change_preferences({"backup": {"folder": str(tmp_path / "small")}})
    background.change_preferences({"backup": {"folder": str(drive), "keep": 2}})
    counts = []
    for hours in (0, 5, 23, 47):
        background.housekeeper.do_what_is_due(NOW + timedelta(hours=hours))
        counts.append(len([*drive.iterdir()]))
    assert counts == [2, 2, 3, 3] and by_hand.exists()
    drive.rename(tmp_path / "unplugged")
    background.housekeeper.do_what_is_due(NOW + timedelta(days=9))
    assert "no such file" in background.housekeeper.status().problems["backup"] and not drive.exists()


def test_a_capture_folders_preview_shows_what_the_import_then_reads(lay, tmp_path):
    root = lay({"2024/BN01/2024-01-31/a.png": None, "2024/BN02/b.png": None})
    os.utime(root / "2024/BN02/b.png", (0, datetime(2024, 3, 12, 12).timestamp()))
    assert preview_capture(CaptureFolder(folder=str(root))).likely_level == 2
    capture = CaptureFolder(folder=str(root), patient_level=2, file_dates=True)
    expected = [("BN01", "2024-01-31"), ("BN02", "2024-03-12")]
    assert [(file.patient, file.date) for file in preview_capture(capture).examples] == expected
    with LibraryService.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.importer([root], options_of(capture), False).run()
        assert sorted((entry.patient, entry.date) for entry in library.browse(0, 9).frames) == expected
    with pytest.raises(entrep.EntrepError, match="whole path"):
        preview_capture(CaptureFolder(folder="captures"))
