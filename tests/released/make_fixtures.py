"""Make a release's fixtures from phantoms and tiny random encoders. Run it with that release installed:

    python tests/released/make_fixtures.py STAGING tests/released/VERSION

A library stores the paths of its originals, so choose a new STAGING folder whose path may be published.
"""

import io
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

import hosting
import media
import probe
import tokenizers
import torch
import transformers
from PIL import Image

import entrep

RECIPE = """format = 2
folds = 3
text_encoder = "tiny-text"
mirror = true
camera_views = 1
patch_head = true

[[members]]
encoder = "tiny-image"
multi_depth = true
"""
ONTOLOGY = 'format = 1\n\n[findings.keratosis-obturans]\nsite = "ear-canal"\nen = ["keratosis obturans"]\n'
LABEL_SET = """format = 1
name = "hands"

[[classes]]
name = "hand-left"
aliases = ["Left hand"]
parent = "hand"
mirror = "hand-right"

[[classes]]
name = "hand-right"
parent = "hand"
mirror = "hand-left"
prompts = ["right hand"]
"""


def cli(*arguments, stdin=None):
    command = [sys.executable, "-m", "entrep", *map(str, arguments)]
    subprocess.run(command, input=stdin, text=True, check=True)


def write_encoders(texts):
    torch.manual_seed(0)
    size = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    image = transformers.Dinov2Model(transformers.Dinov2Config(**size, image_size=32, patch_size=8))
    image.save_pretrained("tiny-image")
    words = ["[UNK]", *sorted({word for text in texts for word in re.findall(r"\w+", text.lower())})]
    config = transformers.BertConfig(**size, vocab_size=len(words), intermediate_size=32)
    transformers.BertModel(config).save_pretrained("tiny-text")
    vocabulary = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.normalizer = tokenizers.normalizers.Lowercase()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("tiny-text/tokenizer.json")


def make_model():
    cli("phantoms", "train", "--cases", 9, "--seed", 1)
    cli("phantoms", "clinic", "--cases", 2, "--seed", 2)
    for frame in Path().glob("*/imgs/*"):
        Image.open(frame).resize((96, 72)).save(frame)
    write_encoders(text for record in entrep.read_dataset("train").records for text in record.descriptions)
    for name, text in (("recipe", RECIPE), ("ontology", ONTOLOGY), ("labels", LABEL_SET)):
        Path(f"{name}.toml").write_text(text)
    entrep.train("train", "model", recipe="recipe.toml", ontology="ontology.toml")
    entrep.cross_validate("clinic", "cross-validation", folds=2, recipe="recipe.toml")
    Path("cross-validation/report.html").unlink()
    entrep.base_model("base-model", recipe="recipe.toml")
    Path("frames").mkdir()
    for region, path in {r.region: r.path for r in entrep.read_dataset("clinic").records}.items():
        shutil.copy(path, f"frames/{region}.png")


def make_library():
    with entrep.Library.open("library", model="model") as library:
        library.add("clinic")
        library.correct(2, type="abnormal", description="thủng màng nhĩ", author="editor")
        library.undo(library.correct(3, region="throat", author="editor").id, author="admin")
        library.accept(library.learn().id, author="editor")
        library.heading = "Phòng khám An Bình"
        library.reassign([4, 5], patient="TEST0002", date="2024-02-01", author="editor")
        library.reassign([6], patient="TEST0003", date="2024-03-01", author="editor")
        library.merge_patients("TEST0003", into="TEST0002", author="editor")
        library.choose(6, region="throat", author="editor")
        library.conclude("TEST0002", "Tái khám sau 7 ngày", author="editor")
        library.report("TEST0002", sign=True, author="editor")
    cli("account", "add", "library", "admin", stdin=probe.PASSWORD)
    pictures = [Image.open(f"frames/{region}.png") for region in ("ear-left", "vc-open")]
    video = media.write_video(io.BytesIO(), media.exam(*pictures), container="mp4").getvalue()
    with probe.served("serve", "library") as client:
        probe.sign_in(client, "admin")
        job = client.post("/imports", json={"patient": "TEST0001"}).json()["id"]
        client.put(f"/imports/{job}/files", content=video, headers={"X-File-Name": "2024-01-31/exam.mp4"})
        client.post(f"/imports/{job}/start")
        while client.get(f"/imports/{job}").json()["state"] != "done":
            time.sleep(0.1)
        client.post("/teaching/answers", json={"frames": [7, 8], "type": "normal"}).raise_for_status()
        client.patch("/settings/preferences", json={"language": "vi"}).raise_for_status()
        for query in probe.QUERIES[:2]:
            found = client.post("/search", json={"words": query}).json()
            mark = {"subject": found["subject"], "relevant": True}
            client.post(f"/frames/{found['hits'][1]['frame']}/marks", json=mark).raise_for_status()


def make_challenge():
    folder = Path("challenge")
    cli("challenge", "create", "train", "--out", folder, "--seed", 0, "--days", 36500)
    with probe.served("challenge", "serve", folder) as client:
        client.base_url = client.base_url.copy_with(path="/")
        for name, wrong in (("Team A", (1, 2)), ("Team B", (3, 0))):
            hosting.join(client, name)
            for track in ("cls", "i2i"):
                hosting.send(
                    client, hosting.answers(folder, track, wrong), f"{track}.json"
                ).raise_for_status()


def main(staging, out):
    staging.mkdir(parents=True)
    os.chdir(staging)
    make_model()
    make_library()
    make_challenge()
    cli("embed", "model", "frames", "--ray", "local", "--shards", "shards", "--out", "vectors.npz")
    for database in Path().glob("*/*.sqlite"):
        with closing(sqlite3.connect(database)) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    out.mkdir()
    for name in (
        "model",
        "base-model",
        "library",
        "challenge",
        "cross-validation",
        "frames",
        "shards",
        *Path().glob("*.toml"),
    ):
        shutil.move(name, out)
    os.chdir(out)
    shutil.rmtree(staging)  # The answers are those of a library whose originals are elsewhere.
    copy = shutil.copytree(out, staging)
    answers = {
        "model": probe.model_answers(copy),
        "library": probe.library_answers(copy),
        "challenge": probe.challenge_answers(copy),
        "public-names": probe.public_names(),
        "commands": probe.commands(),
    }
    shutil.rmtree(staging)
    answers |= {f"{app}-openapi": answers[app].pop("openapi") for app in ("library", "challenge")}
    (out / "answers").mkdir()
    for name, value in answers.items():
        (out / "answers" / f"{name}.json").write_text(json.dumps(value, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
