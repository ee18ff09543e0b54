"""The clinic app in Chromium, on synthetic frames."""

import re

import openpyxl
import pytest
from hands import button, drop, search, settled
from media import PATIENT_ID, exam, write_dicom, write_video
from PIL import Image
from playwright.sync_api import expect

import entrep

HOSTILE = "=1+1 <script>alert(1)</script><img src=x onerror=alert(2)> earwax"


def test_import_then_find_a_videos_moment_and_export(clinic, library, visit, examples, lay, tmp_path):
    ear, throat = (Image.open(examples[region]) for region in ("ear-left", "throat"))
    table = f"Path,Patient,DescriptionEN\nảnh 1.png,BN-7,{HOSTILE}"
    root = lay(
        {"visit/ảnh 1.png": examples["ear-right"].read_bytes(), "visit/t.csv": table, "bad.jpg": "<html>"}
    )
    write_video(root / "EXAM.AVI", exam(ear, throat), "mpeg4")
    write_dicom(root / "IM000001", [Image.open(examples["vc-open"])])
    page, addresses = visit(clinic(library)), []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_role("link", name="Add frames and videos").click()
    page.locator("#choose-folder").set_input_files(root)
    button(page, "Import these files").click()
    expect(page.locator(".job")).to_contain_text("Added 4 frames.")
    expect(page.locator(".job li")).to_contain_text("data/bad.jpg: not a PNG, JPEG")

    search(page, "họng")
    expect(page.locator(".chip")).to_have_text("throat")
    page.locator(".tile a").first.click()
    expect(page.locator(".timeline i")).to_have_count(2)
    expect(page.get_by_text("Videos play without sound.")).to_be_visible()
    assert 3 <= page.locator("video").evaluate("video => video.currentTime") < 5

    page.get_by_role("link", name="Frames", exact=True).click()
    for patient, below in ((PATIENT_ID, PATIENT_ID), ("bn-7", HOSTILE)):
        page.locator("#filter-patient").fill(patient)
        page.keyboard.press("Enter")
        expect(page.locator(".tile small").first).to_have_text(below)
    button(page, "Select all").click()
    for kind, name in (("ENTRep dataset", "a.zip"), ("XLSX", "a.xlsx")):
        button(page, "Export").click()
        expect(page.locator("dialog")).to_contain_text(
            "outside the field of view is cropped. Text inside it is not"
        )
        page.get_by_label(kind).check()
        with page.expect_download() as download:
            button(page, "Download").click()
        download.value.save_as(tmp_path / name)
    assert [record.description_en for record in entrep.read_dataset(tmp_path / "a.zip").records] == [HOSTILE]
    cell = openpyxl.load_workbook(tmp_path / "a.xlsx").active["E2"]
    assert (cell.value, cell.data_type) == (HOSTILE, "s")
    page.locator(".tile a").click()
    expect(page.locator("dd").filter(has_text="script")).to_have_text(HOSTILE)
    assert [url for url in addresses if re.search(f"(?i){PATIENT_ID}|bn-7|EXAM|png|%", url)] == []


@pytest.mark.parametrize("way", ["drop", "paste"])
def test_a_frame_finds_frames_and_words(clinic, filled, visit, examples, way):
    page = visit(clinic(filled))
    expect(page.locator(".tile")).to_have_count(28)
    drop(page, {"a.png": examples["throat"].read_bytes() + b"\0"}, way)
    expect(page.locator(".phrases li").first).to_contain_text("throat")
    expect(page.locator(".tile b").first).to_have_text("Throat")
    button(page, "Cases from other patients").click()
    expect(button(page, "Cases from other patients")).to_have_attribute("aria-pressed", "true")
    assert 0 < settled(page).locator(".tile").count() < 14


def test_words_marks_and_a_frames_page_by_keyboard(clinic, filled, visit):
    page = visit(clinic(filled))
    expect(page.locator(".tile")).to_have_count(28)
    page.keyboard.press("/")
    page.keyboard.type("ear without otitis\n")
    expect(page.locator(".chip")).to_have_text(["not otitis"])
    for key in ("ArrowDown", "Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".tile.dim")).to_have_count(1)
    expect(page.locator("dialog")).to_have_count(0)
    assert filled.search("tai không viêm", k=28)[-1].relevant is False
    page.locator(".tile a").first.focus()
    for key in ("ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#model .chance").first).to_contain_text(re.compile(r"ear\d+%"))
    expect(page.locator("#over-time .tile")).to_have_count(2)
    button(page, "Where the model looked").click()
    expect(page.locator(".stage")).to_have_attribute("src", re.compile("^blob:"))
    page.locator("#cases").get_by_text("Side by side").first.click()
    expect(page.get_by_text("Two different patients.")).to_be_visible()
    page.go_back()
    expect(page.locator("#model")).to_be_visible()
    page.go_back()
    expect(page.locator(".chip")).to_have_count(1)


def test_review_by_single_keys_then_learn_and_undo(clinic, filled, visit):
    page = visit(clinic(filled), "/review")
    page.get_by_label("Your name").fill("Bác sĩ Lan")
    page.keyboard.press("Escape")

    def answer(key):
        frame = page.locator("[data-prompt]").get_attribute("data-prompt")
        page.keyboard.press(key)
        expect(page.locator("[data-prompt]")).not_to_have_attribute("data-prompt", frame)
        return int(frame)

    answer("Enter")
    corrected = answer("7")
    assert corrected in filled.frames(region="throat")
    answer("u")
    assert answer("5") == corrected and corrected in filled.frames(region="vc-open")
    button(page, "Learn from corrections").click()
    expect(page.locator("dialog tr").nth(1)).to_contain_text(re.compile(r"Region\d+ / \d+\d+ / \d+"))
    expect(page.locator("dialog")).to_contain_text("Synthetic frames")
    assert page.request.get("/api/v1/library").json()["lesson"] is None
    button(page, "Use the new model").click()
    expect(page.locator(".toast")).to_contain_text("now uses the new model")
    assert page.request.get("/api/v1/library").json()["lesson"] == 1
    page.get_by_role("link", name="History").click()
    expect(page.locator("tbody td:nth-child(3)")).to_have_text(["Bác sĩ Lan"] * 4)
    page.locator("tbody tr").first.get_by_role("button").click()
    expect(page.locator("tr.undone")).to_have_count(2)
    assert page.request.get("/api/v1/library").json()["lesson"] is None


def test_vietnamese_on_a_tablet_with_accounts(clinic, filled, visit):
    client = clinic(filled)
    page = visit(client, "/settings", locale="vi", viewport={"width": 768, "height": 1024}, has_touch=True)
    button(page, "Thêm tài khoản").tap()
    for step in ("Lưu", "Đăng nhập"):
        page.get_by_label("Tên", exact=True).fill("Lan")
        page.get_by_label("Mật khẩu", exact=True).fill("mật khẩu dài")
        button(page, step).tap()
        if step == "Lưu":
            button(page, "Đăng xuất").tap()
    search(page, "tai trai, cholesteatoma")
    expect(page.locator(".chip").last).to_contain_text("cholesteatoma · trái")
    expect(page.locator(".notice").first).to_contain_text("Mô hình chưa học")
