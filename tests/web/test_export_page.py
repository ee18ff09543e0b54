"""The export dialog in Chromium, on synthetic frames."""

import pytest
from playwright.sync_api import expect
from screens import screen
from tiny_model import TINY_MODEL

import entrep
from entrep.web.clinic.app import clinic_app
from entrep.web.serving import Address


@pytest.fixture
def archive(tmp_path):
    (root := tmp_path / "data").mkdir()
    for seed, layout in enumerate(("title-bar", "full", "full")):
        screen(layout, seed).save(root / f"{seed}.png")
    with entrep.Library.open(tmp_path / "library", model=TINY_MODEL) as library:
        library.add(root)
        yield library


def test_frames_that_may_hold_text_are_shown_and_left_out_unless_included(archive, serve, visit, tmp_path):
    page = visit(serve(clinic_app(archive, Address().allowed_hosts)))
    expect(page.locator(".tile")).to_have_count(3)
    page.get_by_role("button", name="Select all").click()
    warning = page.get_by_role("dialog", name="2 frames may hold text")
    includes = [
        None,
        warning.get_by_role("checkbox").first,
        warning.get_by_role("button", name="Include all"),
    ]
    for count, include in enumerate(includes, 1):
        page.get_by_role("button", name="Export", exact=True).click()
        page.get_by_role("button", name="Download").click()
        expect(warning.locator("img")).to_have_count(2)
        expect(warning.locator("img").first).to_have_js_property("naturalWidth", 320)
        if include:
            include.click()
        with page.expect_download() as download:
            warning.get_by_role("button", name="Download").click()
        download.value.save_as(tmp_path / f"{count}.zip")
        assert len(entrep.read_dataset(tmp_path / f"{count}.zip")) == count
        expect(page.locator("dialog")).to_have_count(0)
    assert list((tmp_path / "library/outgoing").iterdir()) == []


def test_the_servers_log_does_not_name_a_missing_original(archive, serve, tmp_path, capfd):
    (tmp_path / "data/1.png").unlink()
    client = serve(clinic_app(archive, Address().allowed_hosts))
    answer = client.post("/api/v1/export", json={"frames": [1, 2, 3], "format": "zip"})
    assert answer.headers["X-Left-Out"] == "1" and "1.png" not in capfd.readouterr().err
