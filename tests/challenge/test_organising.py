"""What an organiser does to a challenge's folder, without a server."""

import json
import re
import shutil
import zipfile
from contextlib import closing

import pytest
from hosting import DECLARED, PASSWORD, answers, edit_rules, truth
from hypothesis import given
from hypothesis import strategies as st

import entrep
from entrep.challenge import organising, results, submissions, teams
from entrep.challenge.challenge import Challenge
from entrep.challenge.create import create
from entrep.challenge.ranking import Leaderboard, Standing, leaderboard
from entrep.scoring.checking import COLUMNS, Questions
from entrep.scoring.submission import submission_bytes
from entrep.web.accounts import Accounts
from entrep.web.challenge.context import ROLES
from entrep.web.challenge.team_accounts import TeamAccounts


def enter(challenge, name, content, file="cls.json"):
    with closing(TeamAccounts(challenge)) as accounts:
        team = teams.enrol(challenge, accounts.add(name, "team", PASSWORD).id, name)
    teams.accept(challenge, team, "1")
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return submissions.submit(challenge, team, submissions.Upload(file, content, **DECLARED))


def ranked(challenge, split="public"):
    return [standing.team for standing in leaderboard(challenge, "cls", split).standings]


def test_a_backup_beside_the_truth_is_named_and_not_read(cup, cli):
    with Challenge(cup) as challenge:
        enter(challenge, "A", answers(cup, wrong=(1, 0)))
    public = cup / "truth/public"
    for track in ("cls", "i2i"):
        shutil.copy(public / f"{track}.json", public / f"{track}_old.json")
        (public / f"{track}.json").write_text(json.dumps(dict([*truth(cup, "public", track).items()][1:])))
    shutil.copytree(public, public / "before")
    assert "cls_old.json, i2i_old.json." in cli("challenge", "rescore", cup).err
    with Challenge(cup) as challenge:
        assert submissions.entries(challenge)[0].scores["accuracy"] == 1
        assert challenge.truth("public")[1].answers["i2i"].keys() == truth(cup, "public", "i2i").keys()


def test_the_last_good_rules_hold_after_a_restart(cup, cli):
    edit_rules(cup, "quota = 100", "quota = false")
    with pytest.raises(entrep.EntrepError, match="quota: false is not a value"):
        Challenge(cup)  # No rules were ever in force, and the file that `create` wrote was only a draft.
    edit_rules(cup, "quota = false", "quota = 42")
    with Challenge(cup) as challenge:
        good = challenge.rules()
    edit_rules(cup, "quota = 42", "quota = 4 2")
    done = cli("challenge", "audit", cup)
    assert done.status == 0 and "last good rules are still in force" in done.err and "line" in done.err
    with Challenge(cup) as challenge:
        assert challenge.rules() == good and good.phases[0].quota == 42
        edit_rules(cup, "quota = 4 2", "quota = 7")
        assert (challenge.rules().phases[0].quota, challenge.rules_fault) == (7, None)
        (cup / "challenge.toml").unlink()
        assert challenge.rules().phases[0].quota == 7 and "challenge.toml" in challenge.rules_fault


def test_a_removed_account_leaves_the_boards_and_keeps_its_name(cup, cli):
    with Challenge(cup) as challenge:
        for name in ("Gone", "Killed", "Stays"):
            enter(challenge, name, answers(cup))
        assert cli("account", "remove", cup, "gone").status == 0
        assert ranked(challenge) == ["Killed", "Stays"]
        with pytest.raises(entrep.EntrepError, match='"GONE" is taken'):
            enter(challenge, "GONE", answers(cup))
        with closing(Accounts(cup, ROLES)) as accounts:  # Only the first of a removal's two steps.
            accounts.remove(accounts.named("Killed"))
        assert cli("challenge", "publish", cup, "--early").status == 0
        assert cli("account", "remove", cup, "Stays").status == 0
        assert ranked(challenge, "private") == ["Stays"]


def test_a_lost_accounts_database_withdraws_nobody(cup, cli):
    with Challenge(cup) as challenge:
        enter(challenge, "A", answers(cup))
        (cup / "accounts.sqlite").unlink()
        assert cli("challenge", "audit", cup).status == 0 and ranked(challenge) == ["A"]


def test_tokens_are_listed_and_revoked_from_the_command_line(cup, cli):
    made = [cli("account", "token", cup, "organiser").out.strip() for _ in range(2)]
    first, second = json.loads(cli("account", "tokens", cup, "organiser", "--json").out)["tokens"]
    left = cli("account", "tokens", cup, "organiser", "--revoke", first["id"], "--json")
    assert json.loads(left.out)["tokens"] == [second]
    with closing(Accounts(cup, ROLES)) as accounts:
        assert [bool(accounts.holder(token)) for token in made] == [False, True]


@given(st.text(st.sampled_from("\\{}$&#^_~%[]*\n\r a") | st.characters(codec="utf-8"), max_size=60))
def test_no_team_name_is_markup_in_the_latex(name):
    scores, intervals = dict.fromkeys(COLUMNS["i2i"], 0.5), dict.fromkeys(COLUMNS["i2i"], (0.25, 0.75))
    standing = Standing(1, name, 1, "", scores, intervals, None, 1, "", "")
    table = results.results_latex([Leaderboard("i2i", "T", "public", COLUMNS["i2i"], [standing], "", False)])
    [cell] = re.findall(r"^1 & (.*?) & \\begin.*50.00.* & \\begin.*$", table.decode(), re.MULTILINE)
    symbols = r"\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}|\\[&%$#_{}]|\{[\[*]\}"
    assert not set(re.sub(symbols, "", cell)) & set("\\{}$&#^_~%")


def test_a_file_accepted_under_laxer_checks_does_not_stop_publication(cup, monkeypatch):
    with Challenge(cup) as challenge:
        with monkeypatch.context() as earlier_release:
            earlier_release.setattr(Questions, "_misreadable", lambda *_: None)
            enter(challenge, "A", {name: [0, 1, 0, 0, 0, 0, 0] for name in answers(cup)})
        assert organising.rescore(challenge, "organiser")["public"]["changed"] == 0
        organising.publish(challenge, "organiser", early=True)
        assert ranked(challenge, "private") == ["A"]


def test_a_challenge_with_classes_named_by_numbers_scores_names(frames, lay, tmp_path):
    root = lay({"t.csv": "\n".join(["Path,Class", *(f"{n}.png,{n % 3 + 1}" for n in range(12))])})
    for number in range(12):
        shutil.copy(frames[2 * number], root / f"{number}.png")
    create(entrep.read_dataset(root), cup := tmp_path / "cup", "Grades", seed=1, crop=False)
    with zipfile.ZipFile(cup / "pack.zip") as pack:
        assert 'not as a number: "1", "2", "3".' in pack.read("README.md").decode()
    names = answers(cup)
    ids = {frame: int(name) - 1 for frame, name in names.items()}
    with closing(Accounts(cup, ROLES)) as accounts:
        accounts.add("organiser", "organiser", PASSWORD)
    with Challenge(cup) as challenge:
        assert enter(challenge, "names", names).scores["accuracy"] == 1
        assert (
            enter(challenge, "entrep", submission_bytes("cls", ids, "123"), "a.zip").scores["accuracy"] == 1
        )
        with pytest.raises(entrep.EntrepError, match="Write each name in quotes"):
            enter(challenge, "numbers", {frame: int(name) for frame, name in names.items()})
