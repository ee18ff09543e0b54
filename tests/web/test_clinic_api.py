import base64
import json
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from media import PATIENT_ID, write_dicom
from PIL import Image

import entrep.web.clinic
from entrep.library.ingest.jobs import Jobs, Order
from entrep.web.guards import AllowedHosts

API = "/api/v1"
PASSWORD = "mật khẩu dài"


def upload(client, files):
    job = client.post(f"{API}/imports", json={}).json()["id"]
    for name, content in files.items():
        put = client.put(f"{API}/imports/{job}/files", content=content, headers={"X-File-Name": quote(name)})
        assert put.status_code == 201
    client.post(f"{API}/imports/{job}/start")
    return job


def test_the_routes_answer_as_the_commands_do(clinic, filled, cli, frames):
    client, folder = clinic(filled), filled._session.store.folder
    found = client.post(f"{API}/search", json={"words": "tai trái", "k": 3}).json()
    assert found == json.loads(cli("search", folder, "tai trái", "-k", 3, "--json").out)
    picture = base64.b64encode(frames[0].read_bytes()).decode()
    found = client.post(f"{API}/similar", json={"picture": picture, "region": "ear"}).json()
    assert found == json.loads(cli("similar", folder, frames[0], "--region", "ear", "--json").out)
    assert f"{API}/lessons" in client.get(f"{API}/openapi.json").json()["paths"]


def test_an_upload_keeps_no_name_and_logs_none(clinic, library, finished, examples, tmp_path, capfd):
    client, folder = clinic(library), library._session.store.folder
    dicom = write_dicom(tmp_path / "a.dcm", [Image.open(examples["throat"])]).read_bytes()
    files = {"../../IM1": dicom, "again/IM1": dicom, "Nguyễn Văn A.png": b"text"}
    result = finished(client, upload(client, files))["result"]
    assert (result["added"], result["known"]) == (1, 1)
    assert [own["path"] for own in result["skipped"]] == ["Nguyễn Văn A.png"]
    stored = [path for path in folder.rglob("*") if path.is_file() and "models" not in path.parts]
    assert len([path for path in stored if "uploads" in path.parts]) == 1
    assert [path for path in stored if b"Placeholder" in path.read_bytes()] == []
    details = client.get(f"{API}/frames/1").json()
    assert (details["entry"]["patient"], details["entry"]["missing"]) == (PATIENT_ID, False)
    assert client.post(f"{API}/library/remove", json={"patient": details["patient_key"]}).json() == {
        "removed": 1
    }
    assert (
        list(folder.glob("uploads/*/*")) == [] and client.get(f"{API}/frames/1/thumbnail").status_code == 404
    )
    assert capfd.readouterr() == ("", "")


def test_an_import_that_a_stop_cut_short_goes_on_at_the_next_start(clinic, library, finished, frames):
    jobs = Jobs(library._session)
    started, unfinished = (jobs.open(Order(patient="P1")).id for _ in range(2))
    for job in (started, unfinished):
        shutil.copy(frames[job == started], jobs.place_for(job, "a.png"))
    jobs._stop.set()
    jobs.start(started)
    jobs.stop()
    assert len(library) == 0
    assert finished(clinic(library), started)["result"]["added"] == 1
    assert library.frames(patient="P1") == [1]
    assert [folder.name for folder in library._session.store.folder.glob("incoming/*")] == [unfinished]


def test_a_search_is_answered_while_a_write_is_under_way(clinic, filled):
    client = clinic(filled)
    with filled._session.store.writing():
        assert len(client.post(f"{API}/search", json={"words": "ear"}, timeout=20).json()["hits"]) == 8


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "clinic.example"}, 400),
        ({"Host": "localhost.example"}, 400),
        ({"Host": "192.0.2.7"}, 400),
        ({"Origin": "http://clinic.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Host": "localhost:80", "Origin": "http://localhost:80"}, 200),
    ],
)
def test_foreign_hosts_and_other_sites_are_refused(clinic, library, headers, status):
    assert clinic(library).post(f"{API}/browse", json={}, headers=headers).status_code == status


def test_a_public_server_answers_to_addresses_and_its_own_names_only():
    allowed_hosts = AllowedHosts(True, ["Clinic.local"])
    hosts = ["192.0.2.7:8750", "[2001:db8::1]", "clinic.local", "other.example", "a@localhost", "[", ""]
    assert [*map(allowed_hosts.allows, hosts)] == [True] * 3 + [False] * 4


def test_an_oversized_upload_is_refused_also_without_a_stated_length(clinic, library):
    client = clinic(library, max_upload_mib=1)
    job = client.post(f"{API}/imports", json={}).json()["id"]
    for content in (bytes(2**20 + 1), iter([bytes(2**19)] * 3)):
        refused = client.put(f"{API}/imports/{job}/files", content=content, headers={"X-File-Name": "a.png"})
        assert (refused.status_code, refused.json()) == (
            413,
            {"error": "The upload is larger than 1 MiB, the limit."},
        )
    assert {path.name for path in library._session.store.folder.glob("incoming/*/**/*")} == {"files", "lock"}


def test_bad_requests_get_one_clear_line(clinic, filled):
    client = clinic(filled)
    for path, body, status, message in [
        ("/search", {"words": "ear", "regoin": "ear"}, 422, "regoin"),
        ("/search", {"words": "ear", "since": "soon"}, 400, "not a date"),
        ("/search", {"words": "\ud800"}, 400, "no words"),
        ("/browse", {"region": ""}, 400, "not a region"),
        ("/similar", {"picture": "bm8="}, 400, "not a PNG"),
        ("/similar", {"frame": 10**30}, 404, "no frame"),
        ("/frames/999/labels", {"region": "ear"}, 404, "no frame"),
        ("/export", {"frames": [], "format": "csv"}, 400, "No frames"),
        ("/lessons/7/accept", {}, 404, "no lesson"),
    ]:
        refused = client.post(
            API + path, content=json.dumps(body), headers={"Content-Type": "application/json"}
        )
        assert refused.status_code == status and message in refused.json()["error"], path


def test_another_address_needs_accounts(cli, library):
    done = cli("serve", library._session.store.folder, "--host", "0.0.0.0", "--port", 0)
    assert done.status == 1 and "only once there are accounts" in done.err


def routes(client):
    for path, methods in client.get(f"{API}/openapi.json").json()["paths"].items():
        yield from ((method, re.sub(r"\{\w+\}", "9999", path)) for method in methods)


def test_each_role_reaches_only_its_routes(clinic, library):
    admin = clinic(library)
    assert (
        admin.post(f"{API}/accounts", json={"name": "v", "password": PASSWORD, "role": "viewer"}).status_code
        == 400
    )
    for role in ("admin", "editor", "viewer"):
        assert (
            admin.post(f"{API}/accounts", json={"name": role, "password": PASSWORD, "role": role}).status_code
            == 201
        )

    def reached(role):
        with httpx.Client(base_url=admin.base_url, trust_env=False) as client:
            if role:
                client.post(f"{API}/session", json={"name": role.upper(), "password": PASSWORD})
                token = client.post(f"{API}/tokens").json()["token"]
                client.cookies.clear()
                client.headers["Authorization"] = f"Bearer {token}"
            asked = [(m, p) for m, p in routes(client) if not p.endswith("/session") or m == "get"]
            open_ = [(m, p) for m, p in asked if client.request(m, p, json={}).status_code not in (401, 403)]
        return {f"{method} {path.removeprefix(API)}".replace("/9999", "") for method, path in open_}

    stranger, viewer, editor = map(reached, (None, "viewer", "editor"))
    assert stranger == set()
    assert {route for route in viewer if not route.startswith("get")} == {
        *("post /search", "post /similar", "post /describe", "post /browse", "post /select"),
        *("post /search/fitting", "post /patients/search", "post /examinations/search", "post /dropped"),
        *("put /password", "post /tokens", "delete /tokens"),
    }
    assert {"post /frames/labels", "post /export", "post /imports"} <= editor
    assert [
        route for route in editor if "/accounts" in route or "/library/" in route or "put /head" in route
    ] == []
    assert [route for route in editor if re.search("/settings|/folders|/quit|/base-model", route)] == []
    stored = b"".join(path.read_bytes() for path in library._session.store.folder.glob("accounts.sq*"))
    assert PASSWORD.encode() not in stored and b"entrep_" not in stored and b"$argon2id$" in stored


def test_guessing_is_slowed_and_a_new_password_ends_old_tokens(clinic, filled, cli, monkeypatch):
    folder = filled._session.store.folder
    monkeypatch.setattr("entrep.cli.account.ask_password", lambda: PASSWORD)
    assert cli("account", "add", folder, "Lan").out == "Added Lan as admin.\n"
    client, signed = (
        clinic(filled),
        {"Authorization": f"Bearer {cli('account', 'token', folder, 'lan').out.strip()}"},
    )
    change = client.post(
        f"{API}/frames/1/labels", json={"type": "normal"}, headers=signed | {"X-Author": "Minh"}
    )
    assert change.json()["author"] == "Lan"
    cli("account", "password", folder, "Lan")
    assert client.get(f"{API}/session", headers=signed).status_code == 401
    tries = [
        client.post(f"{API}/session", json={"name": "Lan", "password": "guess"}).status_code for _ in range(6)
    ]
    assert tries == [401] * 5 + [429]
    assert "At least one account" in cli("account", "remove", folder, "Lan").err


def test_every_text_of_the_pages_has_its_vietnamese():
    static = Path(entrep.web.clinic.__file__).with_name("static")
    catalogue = json.loads((static / "vi.json").read_text("utf-8"))
    used = {
        text
        for path in static.rglob("*.js")
        for text in re.findall(r'\bt\("([^"]*)"', path.read_text("utf-8"))
    }
    assert len(used) > 100 and used - catalogue.keys() == set()
    assert [
        en for en, vi in catalogue.items() if re.findall(r"\{\d\}", en) != re.findall(r"\{\d\}", vi)
    ] == []
