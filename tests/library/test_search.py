"""Searches on synthetic frames. `bare` holds only pixels; `library_folder` also holds their records."""

import json
import shutil
from collections import Counter

import pytest

import entrep
from entrep import EntrepError, Library


@pytest.fixture(scope="module")
def records(phantoms):
    return {record.path.name: record for record in entrep.read_dataset(phantoms / "test").records}


@pytest.fixture(scope="module")
def bare(model, frames, tmp_path_factory):
    with Library.open(tmp_path_factory.mktemp("bare") / "library", model=model) as library:
        library.add(frames)
        yield library


@pytest.fixture
def described(library_folder, model):
    with Library.open(library_folder, model=model) as library:
        yield library


def test_every_wording_gives_the_same_hits(bare):
    wordings = ["otitis media", "VTG", "viem tai giua", "middle ear infection", "otitis mdia"]
    assert len({tuple(bare.search(words)) for words in wordings}) == 1


def test_a_parent_finds_its_kinds_and_a_negation_the_rest(bare, records):
    def descriptions(words):
        return {records[hit.path.name].description_en.split(", ")[1] for hit in bare.search(words, k=4)}

    assert descriptions("otitis") == {"mild otitis media"}
    assert descriptions("ear without otitis") == {"normal"}


def test_a_result_says_how_it_was_read_and_each_hit_why(bare, described):
    hits = bare.search("tai, không viêm", k=1)
    assert [(term.concept, term.negated) for term in hits.reading] == [("ear", False), ("otitis", True)]
    assert hits[0].fits and hits[0].why[1].startswith("the model sees: not otitis (")
    assert described.search("VTG", k=1)[0].why[0] == "its record says: otitis media"


@pytest.mark.parametrize("words", ["cholesteatoma", "perforation of the septum", "bicycle"])
def test_what_the_model_never_saw_finds_nothing_and_says_so(bare, words):
    hits = bare.search(words)
    assert hits == [] and words.split()[0] in hits.warnings[0]


def test_an_unknown_finding_beside_a_known_one_leaves_the_hits_unsure(bare):
    hits = bare.search("otitis media with granulation", k=2)
    assert [hit.fits for hit in hits] == [None, None] and "granulation" in hits.warnings[0]


def test_when_nothing_fits_the_hits_say_so(model, records, tmp_path):
    with Library.open(tmp_path / "library", model=model) as library:
        library.add(record.path for record in records.values() if record.region == "throat")
        elsewhere = library.search("earwax")
        for frame in library.frames():
            library.correct(frame, description_en="no pharyngitis")
        hits = library.search("pharyngitis")
    assert elsewhere == [] and "no frame of the region" in elsewhere.warnings[0]
    assert [hit.fits for hit in hits] == [False] * 4 and "Nothing in the library fits" in hits.warnings[0]


def test_a_stored_description_finds_what_the_model_cannot_see(model, frames, lay, tmp_path):
    table = "Path,Description\n0.png,Có cholesteatoma; gunk\n1.png,không có cholesteatoma\n2.png,\n"
    root = lay({f"{n}.png": frames[n].read_bytes() for n in range(3)} | {"notes.csv": table})
    with Library.open(tmp_path / "library", model=model) as library:
        library.add(root)
        for words in ("cholesteatoma", "GUNK"):
            assert [(hit.path.name, hit.fits) for hit in library.search(words)] == [("0.png", True)]
        assert library.search("no cholesteatoma")[0].path.name == "1.png"
    (tmp_path / "library/ontology.toml").write_text('[findings.earwax]\nen = ["gunk"]')
    with Library.open(tmp_path / "library") as library:
        assert library.search("cerumen")[0].why[0] == "its record says: earwax"


def test_a_broken_table_is_reported_and_its_frames_are_kept(model, frames, lay, tmp_path):
    with Library.open(tmp_path / "library", model=model) as library:
        added = library.add(lay({"a.png": frames[0].read_bytes(), "data.json": "[{"}))
    [fault] = added.skipped
    assert (added.added, fault.path.name) == (1, "data.json") and fault.cause.startswith("line 1: not valid")


@pytest.mark.parametrize(
    ("wanted", "matching"),
    [
        ({"region": "Nose"}, 8),
        ({"region": "tai trái"}, 4),
        ({"region": "larynx", "type": "normal"}, 4),
        ({"finding": "VTG", "type": "abnormal"}, 4),
        ({"device": "Synthetic Phantom"}, 28),
        ({"device": "other"}, 0),
    ],
)
def test_a_filter_gives_k_hits_whenever_k_frames_match(described, phantoms, wanted, matching):
    outsider = next((phantoms / "train/imgs").iterdir())
    assert [len(described.search("normal", k, **wanted)) for k in (3, 99)] == [min(3, matching), matching]
    assert described.search("cholesteatoma", **wanted) == []
    assert len(described.similar(outsider, 99, **wanted)) == matching


@pytest.mark.parametrize("wanted", [{"region": "elbow"}, {"type": "odd"}, {"finding": "bicycle"}])
def test_an_unknown_filter_is_refused(described, wanted):
    with pytest.raises(EntrepError, match="is not a"):
        described.search("ear", **wanted)


@pytest.mark.parametrize(
    "words", ['"vc-open" AND (T) NEAR(a b)*', "ear'; DROP TABLE frames;--", "👂 ear", "not"]
)
def test_odd_queries_are_text(described, words):
    hits = described.search(words)
    assert hits or hits.warnings
    assert len(described) == 28


def test_similar_cases_are_one_a_patient_and_never_the_querys(described, records, frames):
    hits = described.similar(frames[0], 99, other_patients=True)
    groups = Counter(records[hit.path.name].group for hit in hits)
    assert list(groups.values()) == [1] * 13 and records[frames[0].name].group not in groups


def test_without_groups_a_burst_of_like_frames_is_one_case(model, frames, tmp_path):
    for number, frame in enumerate([frames[0]] * 3 + [frames[8]] * 5):
        (tmp_path / f"{number}.png").write_bytes(frame.read_bytes() + bytes(number))
    with Library.open(tmp_path / "library", model=model) as library:
        library.add(tmp_path.glob("*.png"))
        [hit] = library.similar(tmp_path / "0.png", other_patients=True)
    assert int(hit.path.stem) >= 3


def test_describe_ranks_a_frames_own_description_and_finding(cli, model_folder, library_folder, records):
    record = next(r for r in records.values() if r.description_en == "throat, mild pharyngitis")
    for source in (model_folder, library_folder):
        body = json.loads(cli("describe", source, record.path, "--json").out)
        assert body["descriptions"][0]["wordings"] == [record.description_en, record.description]
        assert body["findings"][0]["concept"] == "pharyngitis"


def test_a_model_keeps_its_ontology_but_no_word_of_a_single_patient(phantoms, model_folder, tmp_path):
    data = shutil.copytree(phantoms / "train", tmp_path / "data")
    text = (data / "data.json").read_text(encoding="utf-8").replace("throat, normal", "Smithson's throat", 1)
    (data / "data.json").write_text(text, encoding="utf-8")
    (tmp_path / "mine.toml").write_text('[findings.earwax]\nen = ["gunk"]')
    model = entrep.train(data, tmp_path / "model", recipe="fast", ontology=tmp_path / "mine.toml")
    assert model.embed_text("gunk").tolist() == model.embed_text("wax").tolist()
    assert b"mithson" not in (tmp_path / "model/heads.safetensors").read_bytes()


def test_an_empty_result_says_why(filled):
    assert filled.search("earwax", device="none").warnings[-1] == "No such frame passes the filters."
    assert filled.search("smoker").warnings == ["The query names nothing to look for."]
