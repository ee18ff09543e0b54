"""`entrep app`, from an empty data folder, in Chromium. The frames are synthetic."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import pytest
from hands import button, search, settled
from PIL import Image
from playwright.sync_api import expect

import entrep


@contextmanager
def started(data, *flags):
    command = [sys.executable, "-m", "entrep", "app", "--data", data, "--port", "0", "--no-open", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield SimpleNamespace(
                process=process, base_url=re.search(r"http://[\d.:]+", process.stdout.readline())[0]
            )
        finally:
            process.terminate()


# The shared model's training has exported the encoders, which the base model is then built from.
@pytest.mark.usefixtures("model_folder")
def test_from_an_empty_data_folder_to_a_search_by_words(visit, axe, phantoms, tmp_path):
    regions = {}
    for record in entrep.read_dataset(phantoms / "test").records:
        if record.region in ("throat", "ear-left", "vc-open"):
            (folder := tmp_path / "captures" / f"BN-{record.group}").mkdir(parents=True, exist_ok=True)
            regions[record.path.name] = record.region
            shutil.copy(record.path, folder)
    with started(tmp_path / "data") as app:
        page = visit(app)
        page.get_by_label("The clinic's name").fill("An Bình")
        button(page, "Continue").click()
        page.get_by_label("The folder into which").fill(str(tmp_path))
        button(page, "Browse…").click()
        button(page, "captures").click()
        expect(page.locator(".browser code")).to_contain_text("captures")
        button(page, "Use this folder").click()
        expect(page.locator(".examples td:nth-child(2)").first).to_contain_text("BN-")
        assert axe(page) == []
        button(page, "Continue").click()
        button(page, "Start").click()
        expect(page.locator("#group")).to_be_visible(timeout=300_000)
        expect(page.locator("#activity")).not_to_contain_text("to import")
        assert axe(page) == []

        api = httpx.Client(base_url=f"{app.base_url}/api/v1", trust_env=False, timeout=60)
        left = len(regions)
        while left:
            expect(page.locator("#group")).to_have_attribute("aria-busy", "false")
            frames = page.locator(".member input").evaluate_all("all => all.map((box) => box.dataset.frame)")
            truth = [regions[api.get(f"/frames/{frame}").json()["entry"]["name"]] for frame in frames]
            for frame in (frame for frame, region in zip(frames, truth, strict=True) if region != truth[0]):
                page.locator(f'.member:has([data-frame="{frame}"]) img').click()
            page.keyboard.press({"ear-left": "4", "vc-open": "5", "throat": "7"}[truth[0]])
            expect(page.locator(f'#group[data-first="{frames[0]}"]')).to_have_count(0)
            left -= truth.count(truth[0])
        expect(page.locator("#progress")).to_contain_text(
            re.compile(r"Region: \d+% right, of 12"), timeout=120_000
        )
        search(page, "họng")
        expect(settled(page).locator(".tile b").first).to_have_text("Throat")

        with started(tmp_path / "data") as second:
            assert second.base_url == app.base_url and second.process.wait() == 0
        page.get_by_role("link", name="Settings").click()
        expect(page.locator("main")).to_contain_text("An Bình")
        button(page, "Save the taught model").click()
        page.get_by_label("Save it in").fill(str(tmp_path))
        button(page.locator("dialog"), "Save").click()
        button(page, "Close").click()
        [saved] = tmp_path.glob("entrep-model-*")
        assert entrep.Model.load(saved).classify(record.path.parent / next(iter(regions)))[0].region
        button(page, "Quit").click()
        button(page.locator("dialog"), "Quit").click()
        expect(page.locator("h1")).to_have_text("entrep has stopped")
        assert app.process.wait() == 0
        api.close()


def test_a_refused_set_up_leaves_nothing_and_the_next_start_opens_the_library(tiny_base, tmp_path):
    choices = {"language": "vi", "heading": "An Bình"}
    with (
        started(tmp_path, "--base-model", tiny_base) as app,
        httpx.Client(base_url=app.base_url, trust_env=False) as client,
    ):
        for wrong, cause in (
            ({"capture": {"folder": "nowhere"}}, "whole path"),
            ({"model": str(tmp_path)}, "not a model's folder"),
        ):
            assert cause in client.post("/api/v1/setup", json=choices | wrong).json()["error"]
            assert "setup.js" in client.get("/").text and not (tmp_path / "library").exists()
        assert client.post("/api/v1/setup", json=choices).status_code == 201
    with started(tmp_path) as app, httpx.Client(base_url=app.base_url, trust_env=False) as client:
        assert 'name="language" content="vi"' in client.get("/").text
        assert client.get("/api/v1/heading").json() == {"text": "An Bình"}


def test_a_left_out_frame_comes_next_and_a_double_click_does_not_answer_for_it(
    visit, tiny_base, frames, tmp_path
):
    (captures := tmp_path / "captures").mkdir()
    (captures / "cut.png").write_bytes(frames[0].read_bytes()[:99])
    for level in range(3):
        Image.open(frames[0]).save(captures / f"{level}.png", compress_level=level)
    for other in (frames[9], frames[-1]):
        shutil.copy(other, captures)
    shutil.copytree(tiny_base, tmp_path / "drive" / "model")
    with (
        started(tmp_path / "data") as app,
        httpx.Client(base_url=f"{app.base_url}/api/v1", trust_env=False) as api,
    ):
        choices = {"language": "en", "capture": {"folder": str(captures)}, "model": str(tmp_path / "drive")}
        api.post("/setup", json=choices).raise_for_status()
        refusal = api.patch("/settings/preferences", json={"backup": {"folder": str(captures)}})
        assert "outside the capture folder" in refusal.json()["error"]
        page = visit(app, "/teach")
        expect(page.get_by_role("link", name="Some files were not imported")).to_be_visible(timeout=60_000)
        page.reload()
        expect(page.locator(".member")).to_have_count(3)
        page.locator(".member img").last.click()
        # The second click lands as soon as the next group's buttons are there.
        page.evaluate("""() => new MutationObserver((_, observer) => {
            if (document.querySelectorAll(".member").length !== 1) return;
            observer.disconnect();
            document.querySelector(".answers button").click();
        }).observe(document.body, { childList: true, subtree: true })""")
        button(page, "Throat").click()
        expect(page.locator("#group")).to_contain_text("You left these out.")
        expect(page.locator("#group")).to_have_attribute("aria-busy", "false")
        labels = [entry["label"] for entry in api.post("/browse", json={}).json()["frames"]]
        assert sorted(labels, key=str) == [None, None, None, "throat", "throat"]
        api.post(
            "/teaching/answers", json={"frames": api.post("/select", json={}).json(), "type": "abnormal"}
        )
        expect(page.locator("#progress")).to_contain_text("Throat: no frame is labelled normal yet")
