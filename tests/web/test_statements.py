"""Corrections, marks and readings through the API and in Chromium. The stored records decide every answer."""

import csv
import json
import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect
from tiny_model import TINY_MODEL

import entrep
from entrep.core.labels import LabelSet
from entrep.library.feedback.examples import examples_in
from entrep.library.regions import RegionNames
from entrep.web.clinic.app import clinic_app
from entrep.web.serving import Address

API = "/api/v1"
# Frames 1 to 6.
TABLE = """Path,Class,Side,DescriptionEN,Description
1.png,ear-left,,left eardrum perforation,thủng màng nhĩ trái
2.png,ear-right,,earwax,
3.png,ear,left,,
4.png,ear-left,right,,
5.png,throat,,,
6.png,ear-left,,,
"""


@pytest.fixture
def archive(lay, tmp_path):
    frame = (TINY_MODEL.parent / "frames/ear-left.png").read_bytes()
    root = lay({f"{n}.png": frame + bytes(n) for n in range(1, 7)} | {"table.csv": TABLE})
    with entrep.Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.add(root)
        yield library


@pytest.fixture
def client(archive, serve):
    return serve(clinic_app(archive, Address().allowed_hosts))


def post(client, path, **body):
    return client.post(API + path, json=body).raise_for_status().json()


def fitting(library, words):
    return [hit.frame for hit in library.search(words) if hit.fits and hit.description]


def exported(library, frame, folder):
    library.export([frame], folder / "out.csv")
    [row] = csv.DictReader((folder / "out.csv").read_text("utf-8-sig").splitlines())
    return row


def test_a_corrected_side_overrules_the_description_everywhere(archive, client, tmp_path):
    assert fitting(archive, "left ear") == [1] and client.get(f"{API}/frames/1").json()["mended"] is None
    change = archive.correct(1, region="ear-right")
    assert fitting(archive, "left ear") == [] and fitting(archive, "right eardrum perforation") == [1]
    assert 1 not in archive.frames(finding="left perforation")
    assert 1 in archive.frames(finding="right perforation")
    mended = {"description_en": "right eardrum perforation", "description": "thủng màng nhĩ phải"}
    details = client.get(f"{API}/frames/1").json()
    assert details["mended"] == mended and details["entry"]["overruled"]
    row = exported(archive, 1, tmp_path)
    assert [row["DescriptionEN"], row["Description"]] == [*mended.values()]
    learnt = examples_in(archive._session.snapshot())[1].data.records[0]
    assert [learnt.description_en, learnt.description] == [*mended.values()]
    archive.undo(change.id)
    assert fitting(archive, "left ear") == [1]


def test_a_corrected_organ_sets_the_description_aside(archive, client, tmp_path):
    archive.correct(1, region="throat")
    assert 1 not in [hit.frame for hit in archive.search("eardrum perforation")]
    assert client.get(f"{API}/frames/1").json()["mended"] == {"description_en": "", "description": ""}
    assert exported(archive, 1, tmp_path)["DescriptionEN"] == ""


def test_a_corrected_state_overrules_the_described_one(archive, client):
    archive.correct(5, region="vc-closed", description_en="vocal cords open", description="dây thanh mở")
    assert fitting(archive, "vocal cords open") == [] and fitting(archive, "vocal cords closed") == [5]
    mended = {"description_en": "vocal cords closed", "description": "dây thanh khép"}
    assert client.get(f"{API}/frames/5").json()["mended"] == mended


@pytest.mark.parametrize(
    ("region", "typed", "mended"),
    [
        ("vc-open", "vocal cords closed", "vocal cords open"),
        ("vc-open", "day thanh khep", "day thanh mở"),
        (
            "nose-right",
            "septum deviated to the right, left polyp",
            "septum deviated to the right, right polyp",
        ),
        ("nose-right", "vẹo vách ngăn trái, polyp mũi trái", "vẹo vách ngăn trái, polyp mũi phải"),
    ],
)
def test_mending_keeps_the_language_and_the_way_that_a_septum_bends(archive, client, region, typed, mended):
    archive.correct(5, region=region, description=typed)
    assert client.get(f"{API}/frames/5").json()["mended"]["description"] == mended


def test_the_type_filter_goes_by_a_description_where_no_type_is_stored(archive):
    archive.correct(6, description="left ear normal")
    normal, abnormal = (set(archive.frames(type=kind)) for kind in ("normal", "abnormal"))
    assert (normal & {1, 2, 6}, abnormal & {1, 2, 6}) == ({6}, {1, 2})


def test_a_stored_region_holds_although_the_model_lacks_it(archive):
    snapshot = archive._session.snapshot()
    model = replace(
        snapshot.table.model, regions=RegionNames(LabelSet.load("ear,larynx"), snapshot.text_pipeline.parser)
    )
    records = [snapshot.store.frame(frame).record for frame in archive.frames()[4:]]
    assert [model.parse(model.labels_in(record)).organ for record in records] == ["throat", "ear"]


def test_confirming_an_organ_keeps_the_files_side(archive, tmp_path):
    archive.correct(3, region="ear")
    assert exported(archive, 3, tmp_path)["Side"] == "left" and 3 in archive.frames(region="ear-left")
    archive.correct(3, region="ear-right")
    assert exported(archive, 3, tmp_path)["Side"] == ""


def test_a_model_without_sides_keeps_a_stored_side_unless_it_is_in_doubt(archive, monkeypatch):
    session = archive._session
    sideless = RegionNames(LabelSet.load("ear,throat"), session.snapshot().text_pipeline.parser)
    monkeypatch.setattr(session, "regions", lambda: sideless)
    assert archive.correct(6, region="ear").details == {"region": "ear-left"}
    assert archive.correct(4, region="ear").details == {"region": "ear", "side": ""}
    assert archive.correct(2, region="throat").details == {"region": "throat"}


@pytest.mark.parametrize("words", ["perforation", "cholesteatoma", "ear", "vocal cords"])
def test_a_filter_only_narrows(archive, words):
    everything = {hit.frame for hit in archive.search(words)}
    for region in ("ear", "throat"):
        narrowed = {hit.frame for hit in archive.search(words, region=region)}
        assert narrowed == everything & set(archive.frames(region=region))


@pytest.mark.parametrize("exact_below", [2, 100])
def test_a_relevant_hit_comes_first_whatever_k_is(archive, client, tmp_path, monkeypatch, exact_below):
    monkeypatch.setattr("entrep.library.storage.index_files.EXACT_BELOW", exact_below)
    with entrep.Library.open(tmp_path / "library") as library:
        assert library._session.snapshot().large == (exact_below == 2)
        for search, query in ((library.search, "ear"), (library.similar, tmp_path / "data/1.png")):
            hits = search(query)
            post(client, f"/frames/{hits[-1].frame}/marks", subject=hits.subject, relevant=True)
            assert [(hit.frame, hit.relevant) for hit in search(query, 1)] == [(hits[-1].frame, True)]
            assert len(search(query)) == len(hits) and search(query, device="another") == []


def test_plain_queries_keep_their_subjects_and_other_meanings_get_their_own(archive):
    def subject(words):
        return archive.search(words, 1).subject

    assert subject("left ear") == "words:left,ear:"
    assert subject("mild otitis media") == "words:mild,otitis-media:"
    assert subject("ear without otitis") == "words:ear,-otitis:"
    meanings = [
        *("perforation and earwax", "perforation or earwax"),
        *("left perforation, right earwax", "right perforation, left earwax"),
        *("mild otitis media, severe earwax", "severe otitis media, mild earwax"),
        *("cholesteatoma", "suspected cholesteatoma", "history of cholesteatoma"),
    ]
    assert len({*map(subject, meanings)}) == len(meanings)
    assert subject("perforation or earwax") == subject("ráy tai hoặc thủng")
    assert "smithson" not in subject("perforation or Smithson").lower()


def test_the_command_shows_statements_and_unsure_hits(archive, cli, tmp_path):
    folder = tmp_path / "library"
    assert (
        "Read as: eardrum perforation (left) or earwax (right)."
        in cli("search", folder, "left perforation or right wax").err
    )
    archive.correct(2, description_en="suspected cholesteatoma")
    hits = json.loads(cli("search", folder, "ear, no cholesteatoma", "--json").out)["hits"]
    assert None in [hit["fits"] for hit in hits]
    assert "unsure" in cli("search", folder, "ear, no cholesteatoma").out


def test_a_draft_is_read_and_not_stored(client):
    reply = post(client, "/frames/1/reading", region="ear-right", description="nghi cholesteatoma tai trái")
    [[statement]] = reply["clauses"]["description"]
    assert [statement[key] for key in ("concept", "side", "certainty")] == [
        "cholesteatoma",
        "left",
        "suspected",
    ]
    assert reply["mended"] == {"description_en": "", "description": "nghi cholesteatoma tai phải"}
    assert post(client, "/frames/1/reading", description_en="?!")["mended"] is None
    assert client.get(f"{API}/changes").json() == []
    for frame, body, status in (
        (1, {"description": "a" * 2001}, 400),
        (1, {"region": "elbow"}, 400),
        (9, {}, 404),
    ):
        assert client.post(f"{API}/frames/{frame}/reading", json=body).status_code == status


def test_chips_a_live_reading_and_mending_in_one_click(archive, client, visit):
    page = visit(client)
    expect(page.locator(".tile")).to_have_count(6)
    page.keyboard.press("/")
    page.keyboard.type("left perforation or right earwax\n")
    expect(page.locator(".either > span")).to_have_text(
        ["eardrum perforation · left", "or", "earwax · right"]
    )
    page.locator("[role=search] input").first.fill("ear, no cholesteatoma")
    page.keyboard.press("Enter")
    expect(page.locator(".chip")).to_have_text(["not cholesteatoma"])
    expect(page.locator('.tile.unsure[data-frame="6"] .badge.doubt')).to_be_visible()

    archive.correct(1, region="ear-right")
    page = visit(client, "/frames/1", locale="vi")
    page.get_by_role("button", name="Sửa thành “thủng màng nhĩ phải”").click()
    expect(page.locator("dl")).to_contain_text("right eardrum perforation")
    expect(page.locator("#mending")).to_have_count(0)

    page.locator("#record button").first.click()
    text, chips = page.locator("input[name=description_en]"), page.locator(".reading").first.locator(".chip")
    expect(chips).to_have_text([re.compile("thủng.* · phải")])
    held = []
    page.route("**/reading", lambda route: held.append(route), times=1)
    with page.expect_request("**/reading"):
        text.fill("earwax")
    text.fill("suspected cholesteatoma")
    expect(chips).to_have_text(["nghi cholesteatoma"])
    with page.expect_request_finished(lambda request: '"earwax"' in (request.post_data or "")):
        held[0].continue_()
    page.evaluate("fetch('/api/v1/session').then((reply) => reply.json())")
    expect(chips).to_have_text(["nghi cholesteatoma"])
    expect(text).to_be_focused()
    # The model has a guess of the type, which saving the form must not store.
    expect(page.locator(".labelling [role=group]").nth(1).locator("[aria-pressed=true]")).to_have_count(0)
