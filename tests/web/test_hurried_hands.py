"""The clinic app under quick typing, reloads and failures, with slow replies. The frames are noise."""

import io
import json
import re

import pytest
from hands import button, drop, search, settled, shown_frames, tile
from media import RATE, write_video
from PIL import Image
from playwright.sync_api import expect
from visits import PATIENT, make_model_say, picture

from entrep.library.service import LibraryService

API = "/api/v1"
PASSWORD = "a long password"


def fill_with_copies(library, count):
    """Give frame 1 this many twins, each another patient's, without encoding them."""
    library.add([picture(0)], patient="P0")
    library.correct(1, region="throat")
    store, ids = library._session.store, [(n,) for n in range(2, count + 1)]
    with store.writing() as db:
        db.executemany("INSERT INTO contents VALUES (?1, ?1, NULL)", ids)
        db.executemany("INSERT INTO frames (id, content) VALUES (?1, ?1)", ids)
        for table, columns in ("vectors", "flag, image, text, evidence"), ("thumbnails", "jpeg"):
            db.executemany(f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE frame = 1", ids)
        db.executemany("INSERT INTO facts VALUES (?1, 'table', 'group', 'P' || ?1)", ids)
        db.executemany("INSERT INTO facts VALUES (?, 'table', 'region', 'throat')", ids)
        store.refresh(range(2, count + 1))


def test_a_patient_and_then_a_date_land_in_their_own_boxes(small, visited, slow, visit):
    page = settled(visit(slow, locale="en-US"))
    page.locator("#filter-patient").click()
    page.keyboard.type(PATIENT, delay=20)
    page.keyboard.press("Tab")
    page.keyboard.type("02022024", delay=90)
    expect(page.locator(".tile")).to_have_count(4)
    expect(page.locator("#filter-patient")).to_have_value(PATIENT)
    page.locator("#filter-since").click(position={"x": 14, "y": 14})
    page.keyboard.type("01012023", delay=90)
    expect(page.locator(".tile")).to_have_count(6)
    page.reload()
    expect(page.locator("#filter-since")).to_have_value("2023-01-01")


def test_quick_changes_all_count_and_typed_words_stay(small, visited, slow, visit):
    page = settled(visit(slow))
    page.locator("#words").press_sequentially("earwax")
    page.locator("#filter-region").select_option("ear")
    page.locator("#filter-until").fill("2024-02-01")
    page.locator("#filter-region").select_option("ear-left")
    assert shown_frames(page) == [visited["old-left"]]
    expect(page.locator("#words")).to_have_value("earwax")
    expect(page.locator(".chip")).to_have_text("earwax")


def test_a_reload_and_back_keep_the_place_and_the_focus_far_down_a_list(small, slow, visit):
    fill_with_copies(small, 1100)
    page = settled(visit(slow))
    page.evaluate("history.replaceState({ shown: 1020 }, ''); dispatchEvent(new PopStateEvent('popstate'))")
    expect(page.locator(".tile")).to_have_count(1020)
    page.keyboard.press("End")
    expect(page.locator(".tile")).to_have_count(1080)
    link = tile(page, 60).locator("a")
    link.focus()
    top = link.bounding_box()["y"]
    for leave_and_return in (
        page.reload,
        lambda: (link.press("Enter"), page.locator("[role=alert]").wait_for(), page.go_back()),
    ):
        leave_and_return()
        expect(link).to_be_focused()
        assert link.bounding_box()["y"] == pytest.approx(top, abs=2)


def test_a_reload_keeps_the_place_among_hits_patients_and_changes(small, slow, visit):
    fill_with_copies(small, 70)
    for frame in range(1, 60):
        small.correct(frame, type="normal")
    page = visit(slow, viewport={"width": 1000, "height": 500})
    for address, rows, count in (
        ("/", ".tile", 70),
        ("/patients", "tbody tr", 70),
        ("/history", "tbody tr", 60),
    ):
        search(page, "throat") if address == "/" else page.goto(address)
        settled(page).locator(".more").wait_for()
        page.mouse.wheel(0, 9000)
        expect(page.locator(rows)).to_have_count(count)
        page.locator(rows).last.scroll_into_view_if_needed()
        page.reload()
        expect(page.locator(rows).nth(count - 1)).to_be_in_viewport()


def test_all_that_fit_are_selected_and_compare_is_near(small, slow, visit):
    fill_with_copies(small, 163)
    page = visit(slow)
    search(page, "throat")
    button(page, "Select the 163 that fit").click()
    expect(page.locator(".selection b")).to_have_text("163 selected")
    button(page, "Clear").click()
    page.locator(".tile a").first.focus()
    for key in ("Space", "ArrowRight", "Space", "Tab", "Tab", "Tab"):
        page.keyboard.press(key)
    expect(button(page, "Compare")).to_be_focused()
    page.keyboard.press("c")
    expect(page).to_have_url(re.compile(r"/compare/\d+/\d+"))


@pytest.mark.parametrize("words", ["ear", "earwax", "perforation or normal", "left ear, no perforation"])
def test_the_frames_that_fit_are_those_whose_hits_say_so(small, visited, words):
    hits = small.search(words, 100)
    assert LibraryService.of(small).frames_that_fit(words) == sorted(hit.frame for hit in hits if hit.fits)


def test_a_filter_drops_the_selection_and_a_removal_shows_what_it_takes(small, visited, slow, visit):
    page = visit(slow)
    tile(page, visited["left"]).get_by_role("checkbox").click()
    expect(page.locator(".selection")).to_be_visible()
    page.locator("#filter-patient").fill("BN-02")
    expect(page.locator(".selection")).to_have_count(0)
    button(page, "Select all").click()
    button(page, "Remove").click()
    expect(page.locator("dialog tbody td")).to_have_text(["BN-02", "1 frame", "the whole patient"])
    expect(page.locator("dialog img")).to_have_count(1)
    button(page, "Remove for good").click()
    expect(page.locator(".toast")).to_have_text("Removed 1 frame.")
    assert len(small.frames(patient=PATIENT)) == len(small) == 6


def test_a_dropped_frame_outlasts_a_reload_and_a_language_and_can_be_compared_and_filed(
    small, visited, slow, visit
):
    page = settled(visit(slow))
    drop(page, {"Tai phải.png": picture(99)})
    button(page, "Cases from other patients").click()
    expect(page.locator(".tile")).to_have_count(2)
    page.get_by_label("Whose frame is it?").press_sequentially(PATIENT, delay=20)
    assert shown_frames(page) == [visited["other"]]
    page.reload()
    button(page, "Tiếng Việt").click()
    page.get_by_role("link", name="Đặt cạnh nhau").click()
    expect(page.locator(".pair .stage").first).to_have_js_property("naturalWidth", 96)
    page.go_back()
    button(page, "English").click()
    button(page, "Add this frame to a patient").click()
    button(page, "Add to the library").click()
    expect(page.locator(".job").first).to_contain_text("Added 1 frame.")
    assert LibraryService.of(small).browse(0, 9, patient=PATIENT).frames[-1].name == "Tai phải.png"


def test_a_hits_reasons_open_by_touch_and_a_mark_says_what_it_does(small, visited, slow, visit):
    page = visit(slow, has_touch=True, locale="vi")
    search(page, "thủng màng nhĩ")
    button(tile(page, visited["old-right"]), "Vì sao?").tap()
    expect(page.locator("dialog li").first).to_contain_text("Hồ sơ ghi: thủng màng nhĩ")
    expect(page.locator("dialog")).to_contain_text("đối với mọi người")
    assert LibraryService.of(small).changes(1) == []
    button(page, "Đánh dấu không phù hợp").tap()
    expect(tile(page, visited["old-right"]).locator(".badge")).to_have_text("đánh dấu: không phù hợp")
    # "Nghi" is to suspect that a thing is there, the opposite of doubting it.
    catalogue = slow.get("/static/vi.json").json()
    assert [en for en, vi in catalogue.items() if re.search(r"\bnghi\b", vi)] == ["suspected {0}"]


def test_a_frames_page_marks_guesses_and_lists_the_visits_in_order(small, visited, slow, visit):
    page = visit(slow, f"/frames/{visited['old-right']}")
    expect(page.locator("#over-time h3")).to_have_text(["12 Mar 2024", "31 Jan 2024"])
    expect(page.locator("#over-time .tile b")).to_have_text(
        ["Right ear?"] * 2 + ["Left ear", "Right ear", "Left ear"]
    )
    page.goto(f"/frames/{visited['nose']}")
    expect(page.locator("h1")).to_have_text("Nose? · 12 Mar 2024")
    expect(page.locator(".legend")).to_be_visible()


def prompt(page):
    expect(page.locator("[data-prompt]")).to_have_attribute("aria-busy", "false")
    return int(page.locator("[data-prompt]").get_attribute("data-prompt"))


def answer(page, key):
    frame = prompt(page)
    page.keyboard.press(key)
    expect(page.locator("[data-prompt]")).not_to_have_attribute("data-prompt", str(frame))
    return frame


def labels(library):
    return [(c.frame, c.details["region"]) for c in LibraryService.of(library).changes(50) if not c.undone_by]


def test_two_reviewers_get_other_frames_and_nobody_overwrites_a_correction(small, lay, slow, visit):
    small.add([picture(seed) for seed in range(14)])
    make_model_say(small, dict.fromkeys(range(1, 15), "ear-left"))
    first = visit(slow, "/review")
    frame = prompt(first)
    assert prompt(visit(slow, "/review")) != frame
    expect(visit(slow, "/review").locator(".empty")).to_contain_text("Others are reviewing")
    small.correct(frame, region="throat", author="A colleague")
    answer(first, "Enter")
    expect(first.locator(".toast")).to_contain_text("Someone has changed this frame")
    assert labels(small) == [(frame, "throat")]


def lose_reply(page, pattern):
    page.route(pattern, lambda route: (route.fetch(), route.abort()), times=1)


def test_review_goes_on_after_lost_replies_and_removed_frames(small, visited, slow, visit):
    page = visit(slow, "/review")
    first = answer(page, "7")
    lose_reply(page, "**/labels")
    second = prompt(page)
    page.keyboard.press("7")
    expect(page.locator(".toast")).to_contain_text("does not answer")
    assert answer(page, "7") == second and labels(small) == [(second, "throat"), (first, "throat")]

    for pattern in ("**/undo", f"**/frames/{second}"):
        lose_reply(page, pattern)
        with page.expect_event("requestfailed"):
            page.keyboard.press("u")
        assert prompt(page) != second
    answer(page, "u")
    assert prompt(page) == second and labels(small) == [(first, "throat")]

    small.remove([second, *[f for f in small.frames() if f not in (first, second)][:2]])
    page.route(re.compile(r"/frames/\d+$"), lambda route: route.abort(), times=1)
    page.keyboard.press("Enter")
    expect(button(page, "Try again")).to_be_visible()
    page.keyboard.press("Enter")
    assert answer(page, "7") in small.frames(region="throat")


def test_a_videos_timeline_is_smoothed_and_can_be_clicked_dragged_and_followed(small, lay, slow, visit, axe):
    scenes = [Image.open(io.BytesIO(picture(seed))) for seed in range(3)]
    pictures = [scenes[0]] * 3 * RATE + [scenes[1]] * 12 + [scenes[2]] * 38
    small.add(write_video(lay({"keep/.hidden": b""}) / "exam.mp4", pictures), patient="A")
    make_model_say(small, {1: "ear-right", 2: {"ear-left": 0.7, "ear-right": 0.29}, 3: "ear-right"})
    page = visit(slow, "/videos/1")
    expect(page.get_by_text("Videos play without sound.")).to_be_visible()
    expect(page.locator("#legend > span")).to_have_text(["Right ear?"])
    timeline, video = page.get_by_role("slider", name="Timeline"), page.locator("video")
    box = timeline.bounding_box()
    page.mouse.move(box["x"] + 0.25 * box["width"], box["y"] + 20)
    page.mouse.down()
    assert video.evaluate("video => video.currentTime") == pytest.approx(2, abs=0.1)
    page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + 20, steps=8)
    page.mouse.up()
    assert video.evaluate("video => video.currentTime") == pytest.approx(6, abs=0.1)
    video.evaluate("video => { video.currentTime = 7.5; return video.play(); }")
    expect(timeline).to_have_value(re.compile(r"^(7\.9|8)"))
    expect(page.locator(".tile.current")).to_have_attribute("data-frame", "3")
    assert [fault for fault in axe(page) if fault[0] != "video-caption"] == []


def test_a_role_changes_only_when_it_is_saved_and_a_viewer_sees_nothing_that_they_cannot_use(
    small, visited, slow, visit
):
    for name, role in (("Lan", "admin"), ("Minh", "viewer")):
        slow.post(f"{API}/accounts", json={"name": name, "password": PASSWORD, "role": role})

    def signed_in(name, address):
        page = visit(slow, address)
        page.get_by_label("Name").fill(name)
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        return page

    page = signed_in("Minh", "/review")
    expect(page.locator(".toast")).to_contain_text("may search and look")
    expect(page.locator("nav a")).to_have_text(["Frames", "Patients", "History", "Settings"])
    for address, allowed in (("/examinations/1", {"Report"}), ("/examinations/1/report", {"Print"})):
        page.goto(address)
        assert {*settled(page).locator("main button").all_inner_texts()} == allowed

    page = signed_in("Lan", "/settings")
    button(page.locator("li", has_text="Minh"), "Change role").click()
    page.keyboard.press("ArrowDown")
    assert "editor" not in json.dumps(slow.get(f"{API}/accounts").json())
    button(page, "Save").click()
    expect(page.locator(".toast")).to_contain_text("Minh is now: Editor")
