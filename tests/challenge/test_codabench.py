import json
import subprocess
import sys
import zipfile

import pytest
import yaml
from hosting import answers, edit_rules, truth

TRACKS = ("cls", "i2i", "t2i")
LATER_PHASES = """
[[phases]]
name = "Pause"
time_zone = "UTC"
opens = 2200-01-01
closes = 2200-01-01
daily_quota = 0

[[phases]]
name = "Last"
time_zone = "Asia/Ho_Chi_Minh"
opens = 2200-01-03
closes = 2200-01-04
quota = 2

[agreement]"""


@pytest.fixture
def export(cup, cli, tmp_path):
    def run(*flags):
        out = tmp_path / f"bundle{''.join(flags)}.zip"
        assert cli("challenge", "export", cup, "--codabench", "--out", out, *flags).status == 0
        with zipfile.ZipFile(out) as bundle:
            bundle.extractall(folder := out.with_suffix(""))
        return folder, yaml.safe_load((folder / "competition.yaml").read_bytes())

    return run


def contents(folder):
    """Every file of a bundle, with its zips opened, since they hold the time of writing."""
    files = {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".zip"}
    for path in folder.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            files |= {(path.name, name): archive.read(name) for name in archive.namelist()}
    return files


@pytest.mark.parametrize(("split", "wrong"), [("public", 1), ("private", 3)])
def test_each_bundle_scores_its_split_with_a_bare_python(cup, export, tmp_path, split, wrong):
    folder, competition = export("--split", split)
    [task], [board] = competition["tasks"], competition["leaderboards"]
    named = {competition["image"], competition["terms"], competition["pages"][0]["file"]}
    named |= {phase["public_data"] for phase in competition["phases"] if split == "public"}
    assert named <= {path.name for path in folder.iterdir()}
    for key, target in (("scoring_program", "program"), ("reference_data", "input/ref")):
        with zipfile.ZipFile(folder / task[key]) as archive:
            archive.extractall(tmp_path / target)
    (tmp_path / "input/res").mkdir()
    for track in TRACKS:
        (tmp_path / f"input/res/{track}.json").write_text(json.dumps(answers(cup, track, (1, 3))))
    command = [sys.executable, "-S", "-E", tmp_path / "program/score.py", tmp_path / "input", tmp_path]
    subprocess.run(command, check=True)
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores.keys() == {column["key"] for column in board["columns"]}
    assert scores["cls_accuracy"] == pytest.approx(100 - 100 * wrong / len(truth(cup, split, "cls")))
    (tmp_path / "input/res/t2i.json").unlink()
    assert "Add t2i.json" in subprocess.run(command, capture_output=True, text=True).stderr
    (tmp_path / "input/res/cls.json").write_text("{}")
    assert "Missing keys" in subprocess.run(command, capture_output=True, text=True).stderr


def test_the_bundle_that_teams_enter_does_not_depend_on_the_private_truth(cup, export):
    before = contents(export()[0])
    for track in TRACKS:
        (cup / f"truth/private/{track}.json").unlink()
    assert contents(export("--split", "public")[0]) == before


def test_the_public_bundle_keeps_the_quotas_the_best_entry_and_the_tie_rule(cup, export):
    edit_rules(cup, "[agreement]", LATER_PHASES)
    _, competition = export("--track", "cls")
    phases, [board] = competition["phases"], competition["leaderboards"]
    assert [(p["index"], p["name"], p["max_submissions"], p["max_submissions_per_day"]) for p in phases] == [
        (0, "Development", 100, 5),
        (1, "Last", 2, 0),
    ]
    assert (phases[1]["start"], phases[1]["end"]) == ("2200-01-02 17:00:00", "2200-01-04 16:59:59")
    assert board["submission_rule"] == "Force_Best"
    assert [(column["index"], column["key"]) for column in board["columns"]][:2] == [
        (0, "cls_accuracy"),
        (1, "cls_f1"),
    ]


def test_the_private_bundle_admits_nobody_and_ranks_all_that_the_organiser_sends(cup, export):
    edit_rules(cup, "[agreement]", LATER_PHASES)
    _, competition = export("--split", "private")
    [phase], [board] = competition["phases"], competition["leaderboards"]
    assert (phase["start"], phase["max_submissions"], phase["max_submissions_per_day"]) == (
        "2200-01-04 17:00:00",
        0,
        0,
    )
    assert competition["registration_auto_approve"] is False
    assert board["submission_rule"] == "Force_Latest_Multiple"
    assert competition["fact_sheet"]["team"]["is_on_leaderboard"] == "true"


def test_a_challenge_that_takes_no_submissions_makes_no_bundle(cup, cli, tmp_path):
    edit_rules(cup, "quota = 100", "quota = 0")
    done = cli("challenge", "export", cup, "--codabench", "--out", tmp_path / "b.zip")
    assert "would read as no limit" in done.err and not (tmp_path / "b.zip").exists()
