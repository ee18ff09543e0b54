"""What a team is told, and what a slip costs it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hosting import DECLARED, PASSWORD, answers, edit_rules, join, send, set_phase, truth

API = "/api/v1"


def status(team):
    return team.get(f"{API}/team").json()


def test_the_same_file_at_once_or_again_is_one_submission(host, cup):
    edit_rules(cup, "daily_quota = 5", "daily_quota = 1")
    client, ready = host(cup), threading.Barrier(4)
    team = join(client(), "A")

    def together(_):
        ready.wait()
        return send(team, answers(cup)).json()

    with ThreadPoolExecutor(4) as pool:
        replies = sorted((reply["id"], reply["repeated"]) for reply in pool.map(together, range(4)))
    assert replies == [(1, False), (1, True), (1, True), (1, True)]
    assert send(team, answers(cup, wrong=(1, 0))).status_code == 429
    assert send(join(client(), "B"), answers(cup)).json()["id"] == 2


def test_a_default_final_follows_the_best_and_a_picked_one_stays(host, cup):
    team = join(host(cup)(), "A")
    send(team, answers(cup, wrong=(3, 0))), send(team, answers(cup, wrong=(2, 0)))
    assert (status(team)["finals"], status(team)["picked"]) == ([2], [])
    team.put(f"{API}/final", json={"submission": 2})
    send(team, answers(cup, wrong=(1, 0)))
    assert (status(team)["finals"], status(team)["picked"]) == ([2], [2])
    assert [team.delete(f"{API}/final/cls").status_code for _ in range(2)] == [200, 404]
    assert (status(team)["finals"], status(team)["picked"]) == ([3], [])


def test_a_team_is_told_when_a_rescore_moves_its_default_final(host, cup, cli):
    team, corrected = join(host(cup)(), "A"), answers(cup, wrong=(2, 0))
    send(team, answers(cup)), send(team, corrected)
    public = {name: corrected[name] for name in truth(cup, "public", "cls")}
    (cup / "truth/public/cls.json").write_text(json.dumps(public))
    assert json.loads(cli("challenge", "rescore", cup, "--json").out)["public"]["finals_moved"] == 1
    assert "Classification moved from submission 1 to 2" in team.get("/team").text
    team.put(f"{API}/final", json={"submission": 1})
    assert status(team)["moved"] == []


@pytest.mark.parametrize(
    ("year", "message"),
    [(2200, "opens at 2200-01-04 09:00 (Asia/Ho_Chi_Minh)."), (2020, "closed at 2020-01-06 00:00")],
)
def test_outside_a_phase_the_page_and_the_refusal_say_when(host, cup, year, message):
    set_phase(cup, f'time_zone = "Asia/Ho_Chi_Minh"\nopens = {year}-01-04 09:00:00\ncloses = {year}-01-05')
    team = join(host(cup)(), "A")
    page = team.get("/team").text
    assert "No phase is open." in page and message in page and 'type="file"' not in page
    assert message in send(team, answers(cup)).json()["error"]


def test_a_browser_gets_a_page_for_every_refusal_and_a_script_gets_json(host, cup):
    edit_rules(cup, "max_upload_mib = 16", "max_upload_mib = 1")
    client, browser = host(cup), {"Upgrade-Insecure-Requests": "1"}
    team, large = join(client(), "A"), {"data": DECLARED, "files": {"file": ("cls.json", b" " * 2**20)}}
    assert "larger than 1 MiB" in team.post(f"{API}/submissions", **large).json()["error"]
    for reply, code in [
        (team.post("/team/submissions", **large), 413),
        (team.post("/password", data={"old": "x" * 2**17}), 413),
        (team.get(f"{API}/results.csv?split=private", headers=browser), 403),
    ]:
        assert (reply.status_code, reply.headers["content-type"]) == (code, "text/html; charset=utf-8")
        assert "Content-Security-Policy" in reply.headers
    foreign = team.get("/team", headers=browser | {"Host": "cup.invalid"})
    assert foreign.text == "This server does not answer to that host name. See --allow-host."
    assert client().post("/team/submissions", **large).headers["location"] == "/sign-in?lost=file"
    assert client().post("/team/final", data={"submission": 1}).headers["location"] == "/sign-in?lost=form"


def test_a_removed_teams_name_cannot_be_registered(host, cup, cli):
    client = host(cup)
    join(client(), "Tai Mũi Họng")
    cli("account", "remove", cup, "Tai Mũi Họng")
    again = client().post(f"{API}/teams", json={"name": "tai mũi họng", "password": PASSWORD})
    assert again.json() == {"error": 'The name "tai mũi họng" is taken.'}
