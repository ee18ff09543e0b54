import shutil
import sqlite3
from contextlib import closing

import pytest
from tiny_model import TINY_MODEL

from entrep import EntrepError, Library, read_dataset


def test_similar_finds_the_other_view_and_not_the_frame_itself(library_folder, frames):
    with Library.open(library_folder) as library:
        hits = library.similar(frames[0], k=1000)
    assert sorted(hit.path for hit in hits) == frames[1:]
    assert frames[1] in [hit.path for hit in hits[:3]]
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


@pytest.mark.parametrize(
    ("words", "region"),
    [("throat, normal", "throat"), ("họng, bình thường", "throat"), ("dây thanh mở", "vc-")],
)
def test_words_in_either_language_find_their_frames(library_folder, phantoms, words, region):
    regions = {record.path: record.region for record in read_dataset(phantoms / "test").records}
    with Library.open(library_folder) as library:
        assert regions[library.search(words, k=1)[0].path].startswith(region)


def test_a_search_sees_what_another_connection_added(library, frames, tmp_path):
    assert library.similar(frames[0]) == []
    with Library.open(tmp_path / "library") as other:
        other.add(frames[1])
    assert [hit.path for hit in library.similar(frames[0])] == [frames[1]]


def test_a_newer_library_is_refused(library, tmp_path):
    with closing(sqlite3.connect(tmp_path / "library/library.sqlite")) as db, db:
        db.execute("INSERT INTO migrations VALUES ('9999-future')")
    with pytest.raises(EntrepError, match="newer than this entrep"):
        Library.open(tmp_path / "library")


@pytest.mark.parametrize(
    ("words", "message"), [(" ?! ", "no words"), ("a " * 6000, "the limit is")], ids=range(2)
)
def test_a_query_that_cannot_be_read_is_refused(library, words, message):
    with pytest.raises(EntrepError, match=message):
        library.search(words)


def test_an_open_library_outlives_the_model_folder_that_it_was_given(examples, tmp_path):
    source = shutil.copytree(TINY_MODEL, tmp_path / "model")
    with Library.open(tmp_path / "library", model=source) as library:
        shutil.rmtree(source)
        assert library.add(examples["throat"]).added == 1
        assert len(library.search("throat")) == 1
