"""A library that counts as large answers through its indexes, and must answer as a small one does."""

import io
import threading

import numpy as np
import pytest
from PIL import Image, ImageOps

from entrep import EntrepError, Library
from entrep.language.parser import parser_with
from entrep.library.query import table_file
from entrep.library.query.active_model import ActiveModel
from entrep.library.query.candidates.scopes import Scope
from entrep.library.query.descriptions import DESCRIPTION_FILE
from entrep.library.query.table_file import TABLE_FILE
from entrep.library.query.warm_up import warm_up_steps
from entrep.library.service import LibraryService
from entrep.library.storage.removals import pending_removals
from entrep.library.storage.store import LibraryStore
from entrep.model.engine import Engine
from entrep.model.heads.linear import l2_normalize
from entrep.retrieval.ivf_index import IVFIndex


@pytest.fixture
def large(filled, model, monkeypatch):
    monkeypatch.setattr("entrep.library.storage.index_files.EXACT_BELOW", 10)
    with Library.open(filled._session.store.folder, model=model) as library:
        yield library


@pytest.mark.parametrize("filters", [{}, {"region": "throat"}, {"type": "normal"}, {"device": "none"}])
def test_hits_are_those_of_an_exact_search(filled, large, frames, filters):
    assert large._session.snapshot().large and not filled._session.snapshot().large
    for words in ("otitis media", "mũi, không polyp", "cholesteatoma"):
        assert large.search(words, 3, **filters) == filled.search(words, 3, **filters)
    for cases in (False, True):
        ours, exact = (lib.similar(frames[0], 3, other_patients=cases, **filters) for lib in (large, filled))
        assert ours == exact


@pytest.mark.parametrize("k", [1, 4, 100])
def test_similar_cases_look_further_until_they_have_enough(filled, large, frames, monkeypatch, k):
    for name, value in (("_SHORTLIST", 1), ("_PATIENTS_PER_HIT", 0), ("_CASES_PER_HIT", 1)):
        monkeypatch.setattr(f"entrep.library.query.candidates.by_image.{name}", value)
    ours, exact = (lib.similar(frames[0], k, other_patients=True) for lib in (large, filled))
    assert len(ours) == len(exact) == len({hit.patient for hit in ours}) > 0


def test_a_filter_does_not_bring_back_a_patient_who_looks_like_the_query(filled, large, frames, lay):
    query, twin, other = (io.BytesIO() for _ in range(3))
    for level, (source, saved) in enumerate(zip((0, 0, -1), (query, twin, other), strict=True)):
        ImageOps.mirror(Image.open(frames[source])).save(saved, "PNG", compress_level=level)
    table = "path,patient,device\ntwin.png,Lan,old\nother.png,Lan,new\n"
    large.add(folder := lay({"twin.png": twin.getvalue(), "other.png": other.getvalue(), "list.csv": table}))
    (path := folder.parent / "query.png").write_bytes(query.getvalue())
    for library in (filled, large):
        assert [hit.patient for hit in library.similar(path, device="new")] == ["Lan"]
        assert library.similar(path, other_patients=True, device="new") == []


def test_a_case_whose_findings_suit_is_found_beyond_the_nearest_frames(filled, large, examples, monkeypatch):
    for name, value in (("_SHORTLIST", 8), ("_PATIENTS_PER_HIT", 0)):
        monkeypatch.setattr(f"entrep.library.query.candidates.by_image.{name}", value)
    # The weights that training chose may let the image cosine outweigh everything else.
    monkeypatch.setitem(vars(filled._session.engine().heads.ranking), "cases", (1, 1, 1))
    query, store = examples["throat"], filled._session.store
    others = [hit.frame for hit in filled.similar(query, len(filled))]
    [query_frame], far = {*filled.frames()} - {*others}, others[-1]
    with store.writing():
        copied = "UPDATE vectors SET evidence = (SELECT evidence FROM vectors WHERE frame = ?) WHERE frame"
        store.run(f"{copied} != ?", far, query_frame)
        store.run(f"{copied} = ?", query_frame, far)
        store.advance("epoch")
    for library in (filled, large):
        assert library.similar(query, 1, other_patients=True)[0].frame == far


def test_a_record_that_agrees_is_found_beyond_the_nearest_frames(filled, large, monkeypatch):
    monkeypatch.setattr("entrep.library.query.candidates.by_text._SHORTLIST", 0)
    far = filled.search("throat", len(filled))[-1].frame
    filled.correct(far, description="throat, papilloma")
    for library in (filled, large):
        assert library.search("throat, papilloma", 1)[0].frame == far


def test_additions_removals_lessons_and_a_lost_file_need_no_rebuild(filled, large, frames, phantoms, model):
    folder, new = large._session.store.folder, sorted((phantoms / "train/imgs").iterdir())[:2]
    first = large.similar(frames[0], 1)[0].frame
    large.add(new[0])
    assert large.similar(new[1], 30) == filled.similar(new[1], 30)
    large.remove([first])
    [path] = folder.glob("indexes/image-*")
    assert first not in IVFIndex.read(path).ids()
    large.accept(large.learn().id)
    path.write_bytes(b"damaged")
    with Library.open(folder, model=model) as again:
        for library in (large, again):
            assert library.similar(frames[0], 30) == filled.similar(frames[0], 30)
            assert library.search("ear", 5) == filled.search("ear", 5)


def test_a_filter_far_from_the_query_still_gives_its_nearest():
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.normal(size=(400, 32)), 50, axis=0)
    vectors = l2_normalize(centres + 0.5 * rng.normal(size=centres.shape)).astype(np.float32)
    index = IVFIndex.trained(vectors[::3].copy(), len(vectors))
    index.add(ids := np.arange(len(vectors)), vectors)
    for allowed in (ids, ids[::7], np.flatnonzero(l2_normalize(centres) @ vectors[0] < -0.2), ids[-3:]):
        nearest, _ = index.nearest(vectors[0], 30, index.id_filter(allowed))
        assert set(allowed[np.argsort(-vectors[allowed] @ vectors[0])[:10]]) <= set(nearest) <= set(allowed)


def test_a_margin_reads_on_where_many_cells_are_about_as_near(monkeypatch):
    monkeypatch.setattr("entrep.retrieval.ivf_index._MIN_READ", 1)
    monkeypatch.setattr("entrep.retrieval.ivf_index._MAX_SHARE_READ", 1)
    vectors = l2_normalize(np.random.default_rng(0).normal(size=(5001, 128))).astype(np.float32)
    query, vectors = vectors[0], vectors[1:]
    index = IVFIndex.trained(vectors, len(vectors))
    index.add(ids := np.arange(len(vectors)), vectors)
    short, long = (set(index.nearest(query, 30, index.id_filter(ids), margin)[0]) for margin in (0, 0.5))
    wanted = set(np.argsort(-vectors @ query)[:10])
    assert wanted <= long and not wanted <= short


@pytest.mark.parametrize(("rank", "error"), [(5, 3e-4), (64, 0.02)])
def test_a_projected_index_keeps_its_cosines_through_its_file(tmp_path, rank, error):
    rng = np.random.default_rng(0)
    spread = rng.normal(size=(3001, rank)) * 0.85 ** np.arange(rank)
    query, *vectors = l2_normalize(spread @ rng.normal(size=(rank, 64))).astype(np.float32)
    index = IVFIndex.trained(vectors := np.array(vectors), len(vectors), project=True)
    index.add(ids := np.arange(len(vectors)), vectors)
    index.write(tmp_path / "index")
    index = IVFIndex.read(tmp_path / "index")
    nearest, cosines = index.nearest(query, 30, index.id_filter(ids))
    assert cosines == pytest.approx(vectors[nearest] @ query, abs=error)
    assert set(np.argsort(-vectors @ query)[:10]) <= set(nearest)


def test_a_changed_filter_is_the_one_that_would_be_made_anew():
    rng = np.random.default_rng(0)
    vectors = l2_normalize(rng.normal(size=(900, 8))).astype(np.float32)
    index, passes, ids = IVFIndex.trained(vectors, 900), rng.random(900) < 0.3, np.arange(900)
    index.add(ids[:500], vectors[:500])
    earlier = index.id_filter(np.flatnonzero(passes[:500]))
    index.add(ids[500:], vectors[500:])
    passes[400:500] ^= True
    changed, anew = index.changed_filter(earlier, ids[400:], passes[400:]), index.id_filter(ids[passes])
    assert (changed.counts == anew.counts).all() and (changed.bits == anew.bits).all()


def test_the_best_of_a_scope_are_not_lost_among_ties():
    scores, allowed = np.zeros(5000, np.int16), np.arange(5000) != 7
    scores[[7, 11, 4001]] = 9, 5, 5
    above, tied = Scope(allowed).best(scores, 100)
    assert np.flatnonzero(above.allowed).tolist() == [11, 4001] and tied.allowed.sum() == 4997
    [best] = Scope(allowed).best(np.arange(5000), 100)
    assert best.allowed[-90:].all() and not best.allowed[:-110].any()


def test_warming_up_changes_no_answer(filled, large, frames):
    for step in warm_up_steps(large._session.snapshot()):
        step()
    assert answers(large, frames) == answers(filled, frames)


QUESTIONS = [{}, {"region": "throat"}, {"type": "abnormal"}, {"finding": "polyp"}, {"since": "2024-01-01"}]


def answers(library, frames):
    return [
        (
            library.frames(**wanted),
            library.similar(frames[0], 3, other_patients=True, **wanted),
            [library.search(words, 3, **wanted) for words in ("nasal polyp", "papilloma", "no earwax")],
        )
        for wanted in QUESTIONS
    ]


def test_what_is_cached_follows_new_frames_and_corrections(large, frames, phantoms, model):
    before = answers(large, frames)
    large.add(sorted((phantoms / "train/imgs").iterdir())[:3], date="2024-05-06")
    large.correct(large.frames(region="throat")[0], region="nose-left", description="nasal polyp, papilloma")
    large.correct(large.frames()[-1], region="throat", type="abnormal")
    with Library.open(large._session.store.folder, model=model) as fresh:
        assert answers(large, frames) == answers(fresh, frames) != before


@pytest.mark.parametrize("exact_below", [10, 1000])
def test_the_next_process_parses_only_what_is_new(filled, frames, model, monkeypatch, exact_below):
    monkeypatch.setattr("entrep.library.storage.index_files.EXACT_BELOW", exact_below)
    filled._session.snapshot()
    monkeypatch.setattr(table_file, "MIN_UNSAVED", 1)
    folder, parse, parsed = filled._session.store.folder, ActiveModel.parse, []
    monkeypatch.setattr(
        ActiveModel, "parse", lambda *given: parsed.extend(given[1].wordings) or parse(*given)
    )

    def reopened():
        expected = answers(filled, frames)
        parsed.clear()
        with Library.open(folder, model=model) as library:
            assert answers(library, frames) == expected
        return parsed

    assert reopened() and not reopened()
    filled.correct(filled.frames()[0], description="zebra striping, papilloma")
    assert reopened() == ["zebra striping, papilloma"] and b"zebra" in (folder / TABLE_FILE).read_bytes()
    filled.remove(filled.frames()[:1])
    assert b"zebra" not in (folder / TABLE_FILE).read_bytes() and not reopened()
    (folder / TABLE_FILE).write_bytes((folder / TABLE_FILE).read_bytes().replace(b"patient", b"patieNt"))
    assert reopened() and not reopened()
    (folder / "ontology.toml").write_text('format = 1\n[findings.glitter]\nen = ["glitter"]\n')
    assert reopened() and not reopened()


def test_descriptions_are_parsed_and_encoded_once_and_go_with_their_frames(
    filled, frames, model, monkeypatch
):
    monkeypatch.setattr("entrep.library.query.descriptions.MIN_UNPREPARED", 1)
    monkeypatch.setattr("entrep.library.session._MIN_FRAMES_TO_SAVE", 1)
    filled.correct(first := filled.frames()[0], description="zebra striping, papilloma")
    folder, expected = filled._session.store.folder, filled.describe(frames[0], 50)
    filled.add(frames[0])
    assert b"zebra" in (folder / DESCRIPTION_FILE).read_bytes()

    parser, encode, texts = parser_with(), Engine.encode_texts, []
    monkeypatch.setattr(parser, "read", lambda *given: texts.append(given[0]) or parser._read(*given))
    monkeypatch.setattr(Engine, "encode_texts", lambda *given: texts.extend(given[1]) or encode(*given))
    with Library.open(folder, model=model) as library:
        library._session.snapshot()
        texts.clear()
        assert library.describe(frames[0], 50) == expected
    assert not any("papilloma" in text for text in texts)

    filled.remove([first])
    assert not any(b"zebra" in path.read_bytes() for path in folder.glob("indexes/*"))


def test_a_removal_is_followed_without_reading_the_frames_again(
    filled, large, frames, phantoms, model, monkeypatch
):
    first, *_, last = filled.frames()
    filled.correct(last, description="zebra striping, papilloma")
    assert [hit.frame for hit in large.search("zebra striping")] == [last]
    rows_after, starts = LibraryStore.rows_after, []
    monkeypatch.setattr(
        LibraryStore, "rows_after", lambda *given: starts.append(given[1]) or rows_after(*given)
    )
    filled.remove([first, last])
    filled.add(min((phantoms / "train/imgs").iterdir()))
    followed = [answers(library, frames) for library in (filled, large)]
    assert 0 not in starts and large.search("zebra striping") == []
    table = large._session.snapshot().table
    columns = (*table.columns.values(), *table.records.index.table.traits.values())
    assert "zebra" not in repr([column.values for column in columns])
    with Library.open(filled._session.store.folder, model=model) as fresh:
        assert followed[0] == followed[1] == answers(fresh, frames)


def test_an_unfinished_removal_keeps_the_parsed_records(filled, model, monkeypatch):
    monkeypatch.setattr(table_file, "MIN_UNSAVED", 1)
    monkeypatch.setattr("entrep.library.maintenance.remove.PATIENCE", 0)
    folder = filled._session.store.folder
    filled.correct(first := filled.frames()[0], description="zebra striping")
    with Library.open(folder, model=model) as other:
        assert other.search("zebra striping") and b"zebra" in (folder / TABLE_FILE).read_bytes()
        with other._session.reading(), pytest.raises(EntrepError, match="not finished"):
            filled.remove([first])
    with Library.open(folder, model=model) as later:
        assert not pending_removals(later._session.store)
        assert b"zebra" not in (folder / TABLE_FILE).read_bytes()


def test_a_server_can_stop_while_it_reads_the_records(filled, model, monkeypatch):
    monkeypatch.setattr("entrep.library.query.frame_table.FRAMES_AT_ONCE", 2)
    monkeypatch.setattr("entrep.library.storage.store.FRAMES_AT_ONCE", 2)
    (stop := threading.Event()).set()
    with LibraryService.open(filled._session.store.folder, model=model) as library:
        library.warm_up(stop)
        assert library._session._snapshot is None and len(library.search("ear", 3)) == 3
