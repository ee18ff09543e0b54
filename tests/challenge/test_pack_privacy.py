"""A pack identifies nobody."""

import io
import json
import zipfile

import pytest
from screens import screen, shows_name

LAYOUTS = ["full", *["title-bar", "side-panel"] * 4]


@pytest.fixture
def clinic_data(lay):
    def write(region):
        rows = [
            f"visit-{n}.png,{region},BN050{n},wax as in bn 050{8 - n} and visit {n} on 31/01/24,Scope BN0503"
            for n in range(9)
        ]
        root = lay({"t.csv": "\n".join(["Path,Class,Patient,DescriptionEN,Device", *rows])})
        for n, layout in enumerate(LAYOUTS):
            frame = screen(layout, n)
            # Smooth tissue alone would make the frames near-duplicates, and so one group.
            frame.paste(
                "white", (150 + 40 * (n % 3), 70 + 40 * (n // 3), 190 + 40 * (n % 3), 110 + 40 * (n // 3))
            )
            frame.save(root / f"visit-{n}.png")
        return root

    return write


def test_texts_are_scrubbed_and_the_one_uncropped_frame_is_named(clinic_data, cli, tmp_path):
    done = cli("challenge", "create", clinic_data("throat"), "--out", tmp_path / "cup", "--seed", 0, "--json")
    with zipfile.ZipFile(tmp_path / "cup/pack.zip") as pack:
        files = {name: pack.read(name) for name in pack.namelist()}
    text = "wax as in [removed] and [removed] on [removed]"
    rows = json.loads(files["train/data.json"])
    assert {(row["DescriptionEN"], row["Device"]) for row in rows} == {(text, "Scope [removed]")}
    assert [*json.loads(files["train/t2i.json"])] == [text]
    [named] = [name for name in files if name.endswith(".png") and shows_name(io.BytesIO(files[name]))]
    [listed] = json.loads(done.out)["may_hold_text"]
    assert named.endswith(listed["name"]) and listed["path"].endswith("visit-0.png")
    assert "may hold text: 1" in done.err
    assert listed["name"] in (tmp_path / "cup/may-hold-text.csv").read_text("utf-8-sig")


def test_a_class_that_is_a_patients_id_is_refused(clinic_data, cli, tmp_path):
    done = cli("challenge", "create", clinic_data("BN0501"), "--out", tmp_path / "cup")
    assert done.status == 1 and 'the class "BN0501" holds' in done.err
