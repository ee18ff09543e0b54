import contextlib
import csv
import io
import itertools
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest
from hosting import DECLARED, PASSWORD, answers, edit_rules, join, send, truth, variant

import entrep
from entrep.challenge import submissions, teams
from entrep.challenge.challenge import Challenge
from entrep.web import access
from entrep.web.challenge.routes import api, pages

API = "/api/v1"


def board(client, track="cls", split="public"):
    return client.get(f"{API}/leaderboards/{track}?split={split}").json()["standings"]


def test_the_agreement_comes_before_the_data_and_again_after_a_change(host, cup, cli):
    team = host(cup)()
    assert team.get(f"{API}/pack").status_code == 401
    team.post(f"{API}/teams", json={"name": "A", "password": PASSWORD})
    assert (team.get(f"{API}/pack").status_code, send(team, answers(cup)).status_code) == (403, 403)
    team.post(f"{API}/agreement", json={"version": "1"})
    assert team.get(f"{API}/pack").content == (cup / "pack.zip").read_bytes()
    edit_rules(cup, 'version = "1"', 'version = "2b"')
    assert [team.post(f"{API}/agreement", json={"version": v}).status_code for v in ("1", "2b")] == [403, 200]
    accepted = json.loads(cli("challenge", "audit", cup, "--json").out)["acceptances"]
    assert [(own["team"], own["version"]) for own in accepted] == [("A", "1"), ("A", "2b")]
    edit_rules(cup, "quota = 100", "quota = many")
    assert team.get(f"{API}/challenge").json()["phases"][0]["quota"] == 100


@pytest.mark.parametrize("track", ["cls", "i2i", "t2i"])
def test_scores_are_those_of_the_score_command(host, cup, track):
    given = answers(cup, track, (3, 1))
    if track != "cls":
        right = answers(cup, track)
        given = {query: list(dict.fromkeys([own, right[query]])) for query, own in given.items()}
    scores = send(join(host(cup)(), "A"), given, "mine.json").json()["scores"]
    offline = next(
        own for own in asdict(entrep.score(cup / "truth/public", given, track=track)).values() if own
    )
    assert scores == pytest.approx({name: offline[name] for name in scores}) and max(scores.values()) < 1


def test_fifty_at_once_against_a_quota_of_five_admit_five_and_bad_ones_cost_none(host, cup):
    team, content, ready = join(host(cup)(), "A"), answers(cup), threading.Barrier(50)
    refused = send(team, dict([*content.items()][1:]))
    assert (refused.status_code, refused.json()["problems"]) == (
        400,
        [f'Missing keys (1): "{next(iter(content))}".'],
    )

    def together(number):
        ready.wait()
        return send(team, variant(content, number)).status_code

    with ThreadPoolExecutor(50) as pool:
        assert Counter(pool.map(together, range(50))) == {201: 5, 429: 45}
    status = team.get(f"{API}/team").json()
    assert (len(status["submissions"]), status["left"]) == (5, {"cls": 0, "i2i": 5, "t2i": 5})


def test_a_day_begins_at_midnight_in_the_phases_zone_and_a_phase_ends(cup):
    phase = (
        'time_zone = "Asia/Ho_Chi_Minh"\nopens = 2027-01-01\ncloses = 2027-01-03\nquota = 2\ndaily_quota = 1'
    )
    edit_rules(
        cup, re.search(r"time_zone.*daily_quota = 5", (cup / "challenge.toml").read_text(), re.S)[0], phase
    )
    with Challenge(cup) as challenge:
        teams.accept(challenge, team := teams.enrol(challenge, 7, "A"), "1")
        for day, hour, refusal in [
            (1, 1, None),
            (1, 16, "today"),
            (1, 17, None),
            (2, 17, "this phase"),
            (3, 17, "No phase"),
        ]:
            upload = submissions.Upload("cls.json", variant(answers(cup), 24 * day + hour), **DECLARED)
            with pytest.raises(entrep.EntrepError, match=refusal) if refusal else contextlib.nullcontext():
                submissions.submit(challenge, team, upload, datetime(2027, 1, day, hour, tzinfo=UTC))
        assert len(submissions.entries(challenge)) == 2


def test_ties_go_to_the_earlier_and_only_a_clear_gap_is_unmarked(host, cup):
    client = host(cup)
    for name, wrong in (("late", 20), ("first", 1), ("second", 1), ("best", 0)):
        send(join(client(), name), answers(cup, wrong=(wrong, 0)))
    standings = board(client())
    assert [(own["team"], own["level_with"]) for own in standings] == [
        ("best", None),
        ("first", 1),
        ("second", 1),
        ("late", None),
    ]
    low, high = standings[3]["intervals"]["accuracy"]
    assert low < standings[3]["scores"]["accuracy"] < high


def test_rescoring_disqualifying_and_exports(host, cup, cli, tmp_path):
    client, hostile = host(cup), r"=1+1 \input{x} & <b>"
    first, second = join(client(), "A"), join(client(), hostile)
    fixed = answers(cup, wrong=(2, 0))
    send(first, answers(cup)), send(second, fixed)
    (cup / "truth/public/cls.json").write_text(
        json.dumps({name: fixed[name] for name in truth(cup, "public", "cls")})
    )
    assert [own["team"] for own in board(first)] == ["A", hostile]
    assert json.loads(cli("challenge", "rescore", cup, "--json").out)["public"]["changed"] == 2
    assert [own["team"] for own in board(first)] == [hostile, "A"]
    row = next(csv.DictReader(io.StringIO(first.get(f"{API}/results.csv").content.decode("utf-8-sig"))))
    assert (row["team"], row["accuracy"], row["synthetic"]) == (f"'{hostile}", "1.0", "True")
    cli("challenge", "export", cup, "--out", tmp_path / "r.tex")
    assert (
        r"1 & =1+1 \textbackslash{}input\{x\} \& \textless{}b\textgreater{} & \begin{tabular}"
        in (tmp_path / "r.tex").read_text()
    )
    assert cli("challenge", "disqualify", cup, hostile).status == 1
    cli("challenge", "disqualify", cup, hostile, "--reason", "Labelled by hand")
    assert [own["team"] for own in board(first)] == ["A"] and "Labelled by hand" in send(
        second, fixed
    ).json()["error"]
    (cup / "truth/public/cls.json").write_text('{"stranger.png": "throat"}')
    assert "not in the participants' pack" in cli("challenge", "rescore", cup).err and len(board(first)) == 1


def test_the_log_refuses_changes_and_shows_forced_ones(host, cup, cli):
    send(join(host(cup)(), "A"), answers(cup))
    assert cli("challenge", "audit", cup).status == 0
    with contextlib.closing(sqlite3.connect(cup / "challenge.sqlite", isolation_level=None)) as db:
        for statement in ("DELETE FROM log", "UPDATE files SET content = x'00'", "DELETE FROM submissions"):
            with pytest.raises(sqlite3.IntegrityError):
                db.execute(statement)
        db.executescript("DROP TRIGGER log_update; UPDATE log SET actor = 'B' WHERE id = 3")
    assert "The log was changed at event 3." in cli("challenge", "audit", cup).err


def walk(client, content):
    """Ask every route in every way that it offers, and return the replies without their times and tokens."""
    routes = [(API + r.path, r.methods) for own in (api, access) for r in own.router.routes]
    routes += [(r.path, r.methods) for r in pages.router.routes] + [(f"{API}/openapi.json", {"GET"})]
    fills = {"{track}": ("cls", "i2i", "t2i"), "{kind}": ("csv", "tex")}
    form = {"submission": 1, "version": "1", "early": True, "reason": "x", "name": "A", "password": "wrong"}
    bodies = {
        f"{API}/final": {"submission": 1},
        f"{API}/agreement": {"version": "1"},
        f"{API}/publish": {"early": True},
    }
    replies = []
    # Signing out comes last.
    for path, [method] in sorted(routes, key=lambda r: (r[0].endswith(("sign-out", "session")), r[0], *r[1])):
        hole = next(iter(re.findall(r"\{\w+\}", path)), "{}")
        for url in (path.replace(hole, fill) for fill in fills.get(hole, "1")):
            for query in ("", "?split=private", "?split=public&sent=1") if method == "GET" else ("",):
                if path.endswith("/submissions"):
                    request = {"data": DECLARED, "files": {"file": ("cls.json", json.dumps(content))}}
                else:
                    request = {"json": bodies.get(path, {})} if path.startswith(API) else {"data": form}
                reply = client.request(method, url + query, **({} if method == "GET" else request))
                text = re.sub(rb"\d{4}-\d\d-\d\d[T ][\d:.+]+|entrep_[\w-]+", b"", reply.content)
                replies.append((method, url + query, reply.status_code, text))
    return replies


def test_changing_the_private_truth_changes_no_reply_before_publication(host, cup, cli, tmp_path):
    other, content = shutil.copytree(cup, tmp_path / "other"), answers(cup, wrong=(2, 0))
    for track in ("cls", "i2i", "t2i"):
        changed = answers(cup, track, (0, 5))
        kept = [*truth(cup, "private", track)][:-1]
        (other / f"truth/private/{track}.json").write_text(
            json.dumps({query: changed[query] for query in kept})
        )
    seen, finals = [], []
    for folder in (cup, other):
        client = host(folder)
        first, second = join(client(), "A"), join(client(), "B")
        for track in ("cls", "i2i", "t2i"):
            send(first, answers(cup, track, (1, 0)), f"{track}.json")
            send(second, answers(cup, track, (1, 5)), f"{track}.json")
        assert cli("challenge", "rescore", folder).status == 0
        refused = cli("challenge", "export", folder, "--split", "private", "--out", tmp_path / "r.csv")
        assert (
            "not published yet" in refused.err and "has not closed" in cli("challenge", "publish", folder).err
        )
        seen.append([walk(client(), content), walk(first, content)])
        cli("challenge", "publish", folder, "--early")
        finals.append([own["team"] for own in board(second, "i2i", "private")])
    assert seen[0] == seen[1] and finals == [["A", "B"], ["B", "A"]]
    stranger, team = ({(method, url): status for method, url, status, _ in own} for own in seen[0])
    assert len(team) > 70 and max(*stranger.values(), *team.values()) < 500
    assert (team["POST", f"{API}/submissions"], team["GET", "/team"], stranger["GET", "/team"]) == (
        201,
        200,
        303,
    )
    guarded = [key for key in team if re.search("audit|organiser|rescore|publish|disqual|/file", key[1])]
    assert len(guarded) > 10 and {team[key] for key in guarded} == {403}


@contextlib.contextmanager
def server(folder, **options):
    command = [sys.executable, "-m", "entrep", "challenge", "serve", folder, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            url = process.stdout.readline().split()[2]
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


def test_a_kill_loses_no_acknowledged_submission(cup, cli):
    edit_rules(cup, "quota = 100\ndaily_quota = 5", "")
    acknowledged, content, numbers = [], answers(cup), itertools.count()
    with server(cup) as (process, team):
        join(team, "A")

        def keep_sending(_):
            with contextlib.suppress(httpx.TransportError):
                while True:
                    acknowledged.append(send(team, variant(content, next(numbers))).json()["id"])
                    if len(acknowledged) >= 30:
                        process.kill()

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(keep_sending, range(4)))
    audit = json.loads(cli("challenge", "audit", cup, "--json").out)
    assert set(acknowledged) <= {entry["id"] for entry in audit["submissions"]} and audit["problems"] == []


def packed(files, lie=None):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, parts in files.items():
            with archive.open(name, "w") as member:
                member.writelines(parts)
        if lie:
            archive.filelist[0].file_size = lie
    return content.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can cap a running process's memory")
def test_huge_nested_and_highly_compressed_uploads_are_refused_under_a_memory_cap(cup):
    import resource

    gigabyte, mega = [b" " * 2**20] * 1024, 2**20
    uploads = [
        (b" " * 17 * mega, "larger than 16 MiB"),
        (b"[" * 15 * mega, "nested too deeply"),
        (b'{"a":' * 2000, "nested too deeply"),
        (b'{"a":[' + b"[]," * 5 * mega, "nested too deeply"),
        (b"{" + b'"ab":0,' * 900_000 + b'"a":0}', "far more keys"),
        (b'{"a":[' + b'"ab",' * 3 * mega, "Send shorter rankings"),
        (b'{"' + b"ab " * 5 * mega + b'":0}', "Extra keys"),
        (b'{"a":' + b"9" * 15 * mega + b"}", "huge number"),
        (packed({"cls.json": gigabyte}), "would unpack to 1,024 MiB"),
        (packed({"cls.json": gigabyte[:300]}, lie=100), "damaged in the zip"),
        (packed({f"{n}.json": [] for n in range(20_000)}), "more than 200 files"),
    ]
    with server(cup) as (process, team):
        assert send(join(team, "A"), answers(cup)).status_code == 201
        used = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024
        resource.prlimit(process.pid, resource.RLIMIT_DATA, (used + 200 * mega,) * 2)
        for content, message in uploads:
            refused = send(team, content)
            assert refused.status_code in (400, 413) and message in refused.json()["error"]
        assert team.get(f"{API}/team").json()["left"]["cls"] == 4
