import csv
import io
import re
import zipfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hosting import answers, set_phase, truth
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import entrep
from entrep.challenge.create import create
from entrep.challenge.rules import read_rules


def sources(folder):
    return list(csv.DictReader(io.StringIO((folder / "sources.csv").read_text("utf-8-sig"))))


def test_splits_are_grouped_and_stratified(cup, phantoms):
    records = {str(record.path): record for record in entrep.read_dataset(phantoms / "train").records}
    splits = {}
    for row in sources(cup):
        splits.setdefault(row["Split"], []).append(records[row["Original"]])
    assert sum(len({record.group for record in own}) for own in splits.values()) == 63
    assert {name: len({record.region for record in own}) for name, own in splits.items()} == dict.fromkeys(
        splits, 7
    )
    assert 56 <= len(splits["train"]) <= 70


def test_the_pack_reads_as_a_dataset_with_queries_and_no_test_answers(cup):
    data = entrep.read_dataset(cup / "pack.zip")
    train, test = data.split("train"), data.split("test")
    assert all(record.region and record.descriptions for record in train.records) and all(
        train.image_pairs.values()
    )
    assert {(r.region, r.type, r.descriptions, r.group) for r in test.records} == {(None, None, (), None)}
    assert {query.name for query in test.image_pairs} == answers(cup, "i2i").keys()
    assert test.text_pairs == dict.fromkeys(answers(cup, "t2i"), ())
    assert not truth(cup, "public", "t2i").keys() & truth(cup, "private", "t2i").keys()


def test_names_order_times_and_metadata_give_nothing_away(frames, lay, tmp_path):
    info = PngInfo()
    info.add_text("Comment", "SECRET")
    rows = ["Path,Class,Patient,DescriptionEN"]
    rows += [f'SECRET-{n}.png,{"ab"[n % 2]},SECRET{n},"=wax, of SECRET{n}"' for n in range(12)]
    root = lay({"t.csv": "\n".join([*rows, "copy.jpg,a,other,"])})
    for n in range(12):
        Image.open(frames[2 * n]).save(root / f"SECRET-{n}.png", pnginfo=info)
    Image.open(frames[0]).save(root / "copy.jpg", quality=95)
    packs = []
    for name in ("first", "second"):
        create(entrep.read_dataset(root), tmp_path / name, "Cup", seed=1)
        with zipfile.ZipFile(tmp_path / name / "pack.zip") as pack:
            packs.append({member.filename: pack.read(member) for member in pack.infolist()})
            assert {member.date_time for member in pack.infolist()} == {(1980, 1, 1, 0, 0, 0)}
    pack, pictures = packs[0], [name for name in packs[0] if "/imgs/" in name]
    assert not any(b"SECRET" in content for content in pack.values())
    assert pictures == sorted(pictures) and not set(pictures) & packs[1].keys()
    assert all(re.fullmatch(r"t\w+/imgs/[0-9a-f]{24}\.png", name) for name in pictures)
    assert pack["test/cls.csv"].split() == sorted(pack["test/cls.csv"].split())
    split = {Path(row["Original"]).name: row["Split"] for row in sources(tmp_path / "first")}
    assert split["copy.jpg"] == split["SECRET-0.png"]


def test_data_without_answers_makes_no_challenge(cli, lay, tmp_path):
    done = cli(
        "challenge", "create", lay(dict.fromkeys(f"{n}.png" for n in range(6))), "--out", tmp_path / "cup"
    )
    assert done.status == 1 and "no classes, image pairs or descriptions" in done.err
    assert not (tmp_path / "cup").exists()


def phase_of(cup, lines):
    set_phase(cup, lines)
    return read_rules(cup / "challenge.toml").phases[0]


def test_times_are_read_in_the_phases_zone(cup):
    phase = phase_of(cup, 'time_zone = "Asia/Ho_Chi_Minh"\nopens = 2027-01-04 09:00:00\ncloses = 2027-02-28')
    assert (phase.opens, phase.closes) == (
        datetime(2027, 1, 4, 2, tzinfo=UTC),
        datetime(2027, 2, 28, 17, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('time_zone = "Hanoi"\nopens = 2027-01-01\ncloses = 2027-01-02', "not a time zone"),
        ('time_zone = "UTC"\nopens = 2027-02-01\ncloses = 2027-01-02', "closes before it opens"),
        ('time_zone = "UTC"\nopens = "soon"\ncloses = 2027-01-02', "soon"),
        ('time_zone = "UTC"\nopens = 2027-01-01\ncloses = 2027-01-02\nqouta = 1', "qouta: unknown setting"),
        ('time_zone = "UTC"\nopens = 20261228\ncloses = 2027-01-02', "opens = 20261228 is not a date"),
        ('time_zone = "UTC"\nopens = 2027-01-01\ncloses = 2027.0102', "closes = 2027.0102 is not a date"),
        ('time_zone = "UTC"\nopens = 09:00:00\ncloses = 2027-01-02', "opens = 09:00:00 is not a date"),
        ("opens = 2027-01-01\ncloses = 2027-01-02", "time_zone"),
    ],
)
def test_a_mistake_in_the_rules_is_named(cup, lines, message):
    with pytest.raises(entrep.EntrepError, match=f"challenge.toml: .*{message}"):
        phase_of(cup, lines)


def test_scores_against_the_truth_of_phantoms_are_marked_synthetic(cup):
    assert entrep.score(cup / "truth/public", cup / "truth/public/cls.json").synthetic
