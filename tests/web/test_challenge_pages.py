"""A whole challenge in Chromium, on synthetic frames."""

import json

from hosting import PASSWORD, answers, edit_rules, truth
from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)>"


def press(page, name):
    """Send a form, and wait for the page that answers it: Chromium cannot reload in mid-navigation."""
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def enter(page, name, password, action):
    page.get_by_label("Team name").fill(name)
    page.get_by_label("Password", exact=True).fill(password)
    press(page, action)


def choose(page, file):
    if isinstance(file, dict):
        file = {"name": "answers.json", "mimeType": "application/json", "buffer": json.dumps(file).encode()}
    page.get_by_label("A zip or a JSON file").set_input_files(file)
    page.get_by_label("Pretrained weights").fill("DINOv2-S")
    page.get_by_label("Outside data").fill("none")


def upload(page, file):
    choose(page, file)
    press(page, "Submit")


def test_three_teams_from_registration_to_the_published_ranking(
    host, cup, created, visit, cli, model_folder, tmp_path, monkeypatch
):
    client, teams = host(cup)(), {}
    for name in ("entrep", "Tai Mũi Họng", HOSTILE):
        teams[name] = page = visit(client)
        page.get_by_role("link", name="Register").click()
        enter(page, name, PASSWORD, "Register")
        expect(page.get_by_text("Download the pack")).to_have_count(0)
        page.get_by_label("accepts these terms").check()
        press(page, "Accept")
    own, steady, overfit = teams.values()

    with own.expect_download() as download:
        own.get_by_text("Download the pack").click()
    download.value.save_as(tmp_path / "pack.zip")
    assert (
        cli("submit", model_folder, tmp_path / "pack.zip", "--out", tmp_path / "out", "--top", 10).status == 0
    )
    upload(own, tmp_path / "out/i2i.zip")
    expect(own.get_by_role("status")).to_contain_text("Submission 1, for Image to image, is in")
    press(own, "Make a token")
    monkeypatch.setenv("ENTREP_TOKEN", own.get_by_text("ENTREP_TOKEN=").inner_text().partition("=")[2])
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    sent = cli(
        "challenge",
        "submit",
        client.base_url,
        tmp_path / "out",
        "--pretrained",
        "DINOv2-S",
        "--outside-data",
        "none",
        "--json",
    )
    assert [entry["track"] for entry in json.loads(sent.out)["submissions"]] == ["cls", "i2i", "t2i"]
    assert "i2i.zip was already in as submission 1" in sent.err
    assert "The final entry for cls is submission 2, your best so far" in sent.err

    upload(steady, answers(cup) | {"extra.png": 0})
    expect(steady.get_by_role("alert")).to_contain_text('Extra keys (1): "extra.png".')
    expect(steady.locator("#left")).to_contain_text("Classification 5")
    upload(steady, answers(cup, wrong=(25, 10)))
    expect(steady.get_by_role("status")).to_contain_text("it is now your final entry")
    expect(steady.locator("td.final .chip")).to_have_text(["by default"])
    press(steady, "Pick")
    upload(steady, answers(cup, wrong=(24, 26)))
    expect(steady.get_by_role("status")).to_contain_text("stays submission 4, which you picked")
    expect(steady.locator("td.final .chip")).to_have_text(["picked"])
    for _ in range(2):
        upload(overfit, answers(cup, wrong=(10, 25)))
    expect(overfit.get_by_role("status")).to_contain_text("the same file again cost no quota")
    expect(overfit.locator("#left")).to_contain_text("Classification 4")
    upload(overfit, tmp_path / "out/t2i.zip")

    public = visit(client)
    expect(public.locator("#cls td.team b")).to_have_text(["entrep", HOSTILE, "Tai Mũi Họng"])
    public.goto("/?split=private")
    expect(public.get_by_role("alert")).to_have_text("The private ranking is not published yet.")

    organiser = visit(client, "/organiser")
    enter(organiser, "organiser", created[1], "Sign in")
    expect(organiser.locator("#identical p")).to_have_text(
        [f"t2i: entrep and {HOSTILE}, in submissions 3, 7."]
    )
    organiser.get_by_label("before its last phase closes").check()
    press(organiser, "Publish")
    expect(organiser.get_by_role("heading", name="Final ranking")).to_be_visible()

    public.goto("/")
    expect(public.locator("#cls td.team b")).to_have_text(["entrep", "Tai Mũi Họng", HOSTILE])
    expect(public.locator("#cls td.moved")).to_have_text(["–", "▲ 1", "▼ 1"])
    last = 100 - 2500 / len(truth(cup, "private", "cls"))
    expect(public.locator("#cls tbody tr").last.locator(".number").first).to_contain_text(f"{last:.2f}")
    steady.goto("/team")
    expect(steady.get_by_role("button", name="Submit")).to_have_count(0)
    private = 100 - 1000 / len(truth(cup, "private", "cls"))
    expect(steady.locator("#private td")).to_contain_text(["Classification", "2", "4", f"{private:.2f}"])


def test_a_teams_slips_are_each_explained(host, cup, visit):
    edit_rules(cup, "max_upload_mib = 16", "max_upload_mib = 1")
    client = host(cup)()
    page = visit(client, "/register")
    page.get_by_label("Team name").fill("A")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    # Only a double click's second click, so that nothing depends on which of two requests wins.
    click = "b => b.dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true, cancelable: true}))"
    assert page.get_by_role("button", name="Register").evaluate(click) is False
    press(page, "Register")
    page.get_by_label("accepts these terms").check()
    press(page, "Accept")

    upload(page, {"padding": " " * 2**20})
    expect(page.get_by_role("alert")).to_contain_text("cost no quota.The upload is larger than 1 MiB")

    press(page, "Make a token")
    token = {"Authorization": f"Bearer {page.get_by_text('ENTREP_TOKEN=').inner_text().partition('=')[2]}"}
    assert client.get("/api/v1/team", headers=token).status_code == 200
    press(page, "Revoke")
    assert client.get("/api/v1/team", headers=token).status_code == 401

    choose(page, answers(cup))
    page.context.clear_cookies()
    press(page, "Submit")
    expect(page.get_by_role("alert")).to_contain_text("your file was not submitted")
    enter(page, "A", PASSWORD, "Sign in")
    expect(page.locator("#left")).to_contain_text("Classification 5")
