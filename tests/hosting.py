"""Play a team's part in a challenge."""

import json
import re

from entrep.challenge.store import SPLITS

PASSWORD = "a long password"
DECLARED = {"pretrained": "DINOv2-S", "outside_data": "none"}


def truth(folder, split, track):
    return json.loads((folder / "truth" / split / f"{track}.json").read_bytes())


def answers(folder, track="cls", wrong=(0, 0)):
    """Right answers, but for the first few of the public and of the private queries."""
    given = {}
    for split, count in zip(SPLITS, wrong, strict=True):
        right = truth(folder, split, track)
        for number, (query, own) in enumerate(right.items()):
            own = own if isinstance(own, list) else [own]
            pool = sorted(set(right.values())) if track == "cls" else truth(folder, split, "cls")
            given[query] = next(v for v in pool if v not in (*own, query)) if number < count else own[0]
    return given


def variant(content, number):
    """The same answers in a file of other bytes, since a file that is sent again is not a new submission."""
    return json.dumps(content).encode() + b" " * number


def join(client, name):
    assert client.post("/api/v1/teams", json={"name": name, "password": PASSWORD}).status_code == 201
    assert client.post("/api/v1/agreement", json={"version": "1"}).status_code == 200
    return client


def send(client, content, name="cls.json"):
    content = content if isinstance(content, bytes) else json.dumps(content).encode()
    return client.post("/api/v1/submissions", data=DECLARED, files={"file": (name, content)})


def set_phase(folder, lines):
    """Replace the first phase's time zone and dates."""
    text = (folder / "challenge.toml").read_text("utf-8")
    edit_rules(folder, re.search(r"time_zone.*\nopens.*\ncloses.*", text)[0], lines)


def edit_rules(folder, old, new):
    text = (folder / "challenge.toml").read_text("utf-8")
    assert old in text
    (folder / "challenge.toml").write_text(text.replace(old, new), "utf-8")
