"""Patients, examinations and reports in Chromium, on synthetic frames."""

import io
import re

import pytest
from hands import button, drop, search, settled, tile
from PIL import Image, ImageFilter
from playwright.sync_api import expect
from visits import PATIENT, make_model_say

from entrep.library.service import LibraryService
from entrep.web.clinic.app import clinic_app
from entrep.web.serving import Address

API = "/api/v1"


def card(page, region):
    return page.locator(f'[data-region="{region}"]')


def examination_address(library):
    return f"/examinations/{library.examinations(PATIENT)[0].number}"


def sheets(browser, html):
    page = browser.new_page()
    page.set_content(html)
    pdf = page.pdf(prefer_css_page_size=True)
    page.close()
    assert re.search(rb"/MediaBox \[0 0 59[45][.\d]* 84[12]", pdf)  # A4, in points.
    return len(re.findall(rb"/Type /Page\b", pdf))


def test_two_visits_are_dropped_laid_out_written_up_and_printed(clinic, library, visit, examples, browser):
    def png(region, blur=0, mark=b""):
        Image.open(examples[region]).filter(ImageFilter.GaussianBlur(blur)).save(file := io.BytesIO(), "PNG")
        return file.getvalue() + mark

    library.heading = "An Bình clinic"
    visits = {
        "2024-01-31": {"a.png": png("throat", mark=b"1"), "b.png": png("ear-left")},
        "2024-03-12": {"soft.png": png("throat", 0.7), "sharp.png": png("throat"), "c.png": png("vc-open")},
    }
    page = settled(visit(clinic(library), "/import"))
    for day, files in visits.items():
        page.locator("#import-patient").fill("BN-0501")
        page.get_by_label("Date, for files").fill(day)
        drop(page, files)
        button(page, "Import these files").click()
        expect(page.locator(".job").first).to_contain_text(f"Added {len(files)} frames.")
    search(page, "bn 05")
    page.locator("#patients").get_by_role("link").click()
    expect(page.locator(".visit-grid tbody th a")).to_have_text(["12 Mar 2024", "31 Jan 2024"])
    page.get_by_role("link", name="12 Mar 2024").click()

    throat = card(page, "throat")
    expect(throat.locator("h2")).to_have_text("Throat?")
    expect(page.locator("#missing")).to_contain_text("Left ear")
    button(throat, "Use soft.png instead").click()
    expect(button(throat, "Use sharp.png instead")).to_be_visible()
    suggestion = throat.get_by_label("English").input_value()
    button(throat, "Accept").click()
    expect(throat.locator("h2")).to_have_text("Throat")
    cords = page.locator("[data-region]").first
    cords.get_by_label("English").fill("small nodule")
    cords.get_by_label("Vietnamese").fill("hạt xơ nhỏ")
    page.get_by_label("Conclusion").fill("Review in six weeks.")
    button(page, "Report").first.click()
    button(page, "Save and go on").click()

    sheet = page.frame_locator("iframe").locator("main")
    expect(sheet).to_contain_text("Draft, not signed")
    page.get_by_label("With the last visit").check()
    expect(sheet).to_contain_text("Last visit: 31 Jan 2024")
    button(page, "Sign").click()
    page.get_by_label("Your name").fill("Dr Lan")
    page.keyboard.press("Enter")
    for text in ("version 1", "Dr Lan", "An Bình clinic", "BN-0501", suggestion, "small nodule", "six weeks"):
        expect(sheet).to_contain_text(text)
    page.get_by_label("Language").select_option("vi")
    expect(sheet).to_contain_text("hạt xơ nhỏ")
    expect(button(page, "Print")).to_be_enabled()
    page.evaluate(
        "void (frames[0].print = () => (window.printed = frames[0].document.documentElement.outerHTML))"
    )
    button(page, "Print").click()
    assert sheets(browser, "<!doctype html>" + page.evaluate("window.printed")) == 1
    assert suggestion and library.examinations("BN-0501")[0].regions[-1].frame.name == "soft.png"


def test_a_full_report_with_long_lines_fits_one_sheet_and_a_longer_one_is_not_cut(small, lay, browser):
    names = small._session.regions().expected
    rows = [
        f"{day}{name}.png,2024-01-0{day},{name},{'some thin discharge ' * 12}"
        for day in (1, 2)
        for name in names
    ]
    table = "\n".join(["Path,Date,Class,DescriptionEN", *rows])
    small.add(lay(dict.fromkeys(row.split(",")[0] for row in rows) | {"t.csv": table}), patient="A")
    small.heading = "Clinic\nStreet\nTown\nPhone"
    small.conclude("A", "A long conclusion. " * 20)
    for previous in (False, True):
        report = small.report("A", previous=previous)
        assert sheets(browser, report.html) == 1 and not any("too long" in line for line in report.warnings)
    for frame in small.frames():
        small.correct(frame, description_en="some thin discharge " * 60)
    report = small.report("A", previous=True)
    assert sheets(browser, report.html) > 1 and any("too long" in line for line in report.warnings)


def test_typing_on_one_line_survives_the_saving_of_another_and_a_reload(small, visited, slow, visit):
    page = visit(slow, examination_address(small))
    button(card(page, "ear-right"), "Accept").click()
    line = card(page, "ear-left").get_by_label("English")
    line.click()
    page.keyboard.press("End")
    page.keyboard.type(", impacted and dry", delay=30)
    expect(card(page, "ear-right").locator("h2")).to_have_text("Right ear")
    expect(line).to_be_focused()
    page.reload()
    expect(line).to_have_value("earwax, impacted and dry")
    line.press("Enter")
    expect(button(card(page, "ear-left"), "Save")).to_have_count(0)
    assert "earwax, impacted and dry" in small.report(PATIENT).html


def test_editing_a_suggestion_does_not_accept_its_other_language(small, visited, slow, visit):
    page = visit(slow, examination_address(small))
    card(page, "ear-right").get_by_label("English").fill("earwax")
    expect(card(page, "ear-right").get_by_label("Vietnamese")).to_have_value("")
    small.correct(visited["right"], description_en="written by a colleague")
    page.keyboard.press("Enter")
    expect(page.locator(".toast")).to_contain_text("Someone has changed this region")
    expect(card(page, "ear-right").get_by_label("English")).to_have_value("earwax")


def test_typed_words_follow_their_frame_and_are_never_saved_against_their_own_side(
    small, visited, slow, visit
):
    page = visit(slow, examination_address(small))
    card(page, "nose").get_by_label("English").fill("left nasal polyp")
    page.get_by_role("link", name=PATIENT).click()
    page.get_by_role("link", name="12 Mar 2024").click()
    button(card(page, "nose"), "Right nasal cavity").click()
    card(page, "nose-right").get_by_label("English").press("Enter")
    expect(page.locator(".toast")).to_contain_text(re.compile("names another side|still being saved"))
    button(card(page, "nose-right"), "This frame is: Left nasal cavity").click()
    expect(card(page, "nose-left")).to_have_attribute("aria-busy", "false")
    button(card(page, "nose-left"), "Save").press("Enter")
    expect(button(card(page, "nose-left"), "Accept")).to_be_focused()  # The translation is now offered.
    assert re.search(r"left nasal cavity\s*</h2>\s*<p>left nasal polyp", small.report(PATIENT).html)
    button(page, "Report").first.click()
    expect(button(page, "Print")).to_be_enabled()
    assert len(re.findall(rb"/Type /Page\b", page.pdf(prefer_css_page_size=True))) == 1


def test_an_unsure_side_is_settled_in_one_click_and_a_conflict_too(small, visited, slow, visit):
    make_model_say(small, {visited["left"]: "ear-right"})
    page = visit(slow, examination_address(small))
    expect(card(page, "nose").locator("h2")).to_have_text("Nose? · side unsure")
    expect(page.locator(".legend")).to_contain_text("question mark")
    button(card(page, "nose"), "Left nasal cavity").click()
    expect(card(page, "nose-left").locator("h2")).to_have_text("Left nasal cavity")
    expect(page.locator("#conflicts")).to_contain_text(
        "The record says: Left ear. The model says: Right ear."
    )
    button(page.locator("#conflicts"), "Left ear").click()
    expect(page.locator("#conflicts")).to_have_count(0)


def test_patients_are_found_compared_corrected_and_merged(small, visited, slow, visit):
    page, addresses = visit(slow, "/patients"), []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_label("Any part of an ID").press_sequentially("bn duc", delay=40)
    expect(page.locator("tbody th")).to_have_text([PATIENT])
    page.get_by_role("link", name=PATIENT).click()
    for name in ("old-right", "right"):
        tile(page, visited[name]).get_by_role("checkbox").click()
    button(page, "Compare").click()
    expect(page.locator(".pair h2")).to_have_text(["Right ear · 31 Jan 2024", "Right ear? · 12 Mar 2024"])
    page.go_back()
    page.get_by_role("link", name="31 Jan 2024").click()
    expect(page.locator("h1")).to_contain_text("31 Jan 2024")
    button(page, "Change patient or date").click()
    page.locator("dialog").get_by_label("Date").fill("2024-02-01")
    button(page, "Save").click()
    expect(page.locator("h1")).to_have_text(f"{PATIENT} · 1 Feb 2024")
    page.get_by_role("link", name=PATIENT).click()
    button(page, "Merge").click()
    page.keyboard.type("bn02")
    button(page.locator("dialog"), "BN-02").click()
    button(page.locator("dialog"), "Merge").click()
    expect(page.locator("h1")).to_have_text("Patient BN-02")
    button(page.locator(".toast"), "Undo").click()
    expect(page.locator("h1")).to_have_text(f"Patient {PATIENT}")
    assert [url for url in addresses if re.search("(?i)[/=]bn|%|2024-", url)] == []


def test_the_api_gives_what_python_does(small, visited, slow):
    examination = slow.post(f"{API}/examinations/search", json={"patient": PATIENT}).json()
    address = f"{API}/examinations/{examination['number']}"
    assert slow.get(address).json() == examination and examination["date"] == "2024-03-12"
    assert "needs the author's name" in slow.post(f"{address}/signatures", json={}).json()["error"]
    slow.headers["X-Author"] = "Lan"
    assert slow.post(f"{address}/signatures", json={"digest": "stale"}).status_code == 409
    assert slow.post(f"{address}/signatures", json={}).json()["version"] == 1
    report = slow.get(f"{address}/report?language=vi")
    assert report.text == small.report(PATIENT, language="vi").html
    assert report.headers["Content-Security-Policy"].startswith("default-src 'none'")
    LibraryService.of(small).remove_patient(PATIENT)
    assert slow.get(f"{API}/reports/1").status_code == slow.get(address).status_code == 404


@pytest.mark.parametrize(
    ("width", "options"), [(1280, {}), (768, {"color_scheme": "dark"}), (360, {"locale": "vi"})], ids=str
)
def test_no_page_has_a_serious_fault_or_is_wider_than_the_screen(
    small, visited, serve, visit, axe, width, options
):
    small.merge_patients("BN-02", into=PATIENT)
    small.correct(visited["left"], description_en="a description of several words, for the history")
    page = visit(
        serve(clinic_app(small, Address().allowed_hosts)), viewport={"width": width, "height": 800}, **options
    )
    examination = examination_address(small)
    paths = [
        "/",
        "/patients",
        "/patients/1",
        examination,
        f"{examination}/report",
        "/frames/1",
        "/compare/1/2",
    ]
    for path in (*paths, "/teach", "/review", "/import", "/history", "/settings"):
        page.goto(path)
        expect(settled(page).locator("[role=alert]")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= width and axe(page) == [], path
        assert page.locator("#words").bounding_box()["width"] > 200
    page.goto("/history")
    assert settled(page).locator(".what").first.bounding_box()["width"] > 150
    search(page, "ear")
    page.locator(".tile button").first.click()
    expect(page.locator("dialog")).to_be_visible()
    assert axe(page) == []
