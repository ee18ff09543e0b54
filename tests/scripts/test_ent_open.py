"""The script is run against a server on loopback, with a small table and made-up frames."""

import hashlib
import importlib.util
import io
import json
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import entrep

EARS = "/zcomert/otitis-media/ffc74e6bdfcc31717b40ced67b5981b6a82d5309/"
LARYNGES = "/Hamed-kalak/UNet/70dcb69d94490f0a62a9ef1931bf08c481efc8e3/"
TABLE = """\
split,name,repository,path,sha256,class,finding,group,device,partner
test,d.jpg,zcomert/otitis-media,Earwax plug/1.jpg,{},ear,Earwax plug,ear-1,otoscope,c.jpg
test,c.jpg,zcomert/otitis-media,Earwax plug/2.jpg,{},ear,Earwax plug,ear-1,otoscope,d.jpg
test,b.jpg,Hamed-kalak/UNet,3.png,{},vc-open,,larynx-1,camera,
train,a.jpg,zcomert/otitis-media,4.jpg,{},ear,Normal,ear-2,otoscope,
"""
ADDRESSES = [f"{EARS}Earwax%20plug/1.jpg", f"{EARS}Earwax%20plug/2.jpg", f"{LARYNGES}3.png", f"{EARS}4.jpg"]


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.fixture
def script():
    spec = importlib.util.spec_from_file_location(
        "ent_open", Path(__file__).parents[2] / "scripts/ent_open.py"
    )
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def host(script, tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(0, 255, (4, 24, 32), np.uint8)
    files = {
        address: encoded(Image.fromarray(pixels), "PNG" if address.endswith("png") else "JPEG")
        for address, pixels in zip(ADDRESSES, noise, strict=True)
    }
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.get(self.path, b""))

        def log_message(self, *_):
            pass

    script.SOURCES, script.RETRIES = tmp_path / "sources.csv", 0
    script.SOURCES.write_text(TABLE.format(*(hashlib.sha256(file).hexdigest() for file in files.values())))
    monkeypatch.setenv("ENTREP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        script.BASE_URL = url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.delenv("ENT_OPEN_URL", raising=False)
        yield SimpleNamespace(url=url, files=files, asked=asked)
        server.shutdown()


def test_the_set_is_built_from_the_table(script, host, tmp_path, capsys):
    out, script.BASE_URL = tmp_path / "set", host.url + "/elsewhere"
    assert script.main([str(out), "--base-url", host.url + "/"]) == 0
    assert "CC BY-NC-SA 4.0" in capsys.readouterr().out and "BAGLS" in (out / "LICENCES.txt").read_text(
        "utf-8"
    )
    assert json.loads((out / "train/data.json").read_bytes()) == [
        {
            "Path": "a.jpg",
            "Classification": "ear",
            "Type": "normal",
            "Description": "màng nhĩ bình thường",
            "DescriptionEN": "normal eardrum",
            "Group": "ear-2",
            "Device": "otoscope",
        }
    ]
    assert json.loads((out / "test/i2i.json").read_bytes()) == {"c.jpg": "d.jpg", "d.jpg": "c.jpg"}
    queries = {"earwax plug": ["c.jpg", "d.jpg"], "vocal cords open": ["b.jpg"]}
    assert json.loads((out / "test/t2i.json").read_bytes()) == queries
    assert (out / "test/imgs/d.jpg").read_bytes() == host.files[ADDRESSES[0]]
    larynx = Image.open(io.BytesIO(host.files[ADDRESSES[2]])).convert("RGB")
    assert (out / "test/imgs/b.jpg").read_bytes() == encoded(larynx, "JPEG", quality=92)
    assert Counter(record.split for record in entrep.read_dataset(out).records) == {"test": 3, "train": 1}


@pytest.mark.parametrize(
    ("served", "cause"), [(b"another file", "SHA-256 is not the table's"), (None, "404")]
)
def test_a_wrong_or_missing_file_builds_nothing_and_a_second_run_resumes(
    script, host, tmp_path, capsys, served, cause
):
    out, good = tmp_path / "set", host.files.pop(ADDRESSES[3])
    host.files |= {ADDRESSES[3]: served} if served else {}
    assert script.main([str(out)]) == 1 and not out.exists()
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith(f"error: {host.url}{ADDRESSES[3]}: ") and cause in error

    host.files[ADDRESSES[3]] = good
    (tmp_path / "cache/ent-open" / hashlib.sha256(host.files[ADDRESSES[0]]).hexdigest()).write_bytes(b"cut")
    host.asked.clear()
    assert script.main([str(out)]) == 0
    assert sorted(host.asked) == [ADDRESSES[3], ADDRESSES[0]]


def test_nothing_is_fetched_for_the_licences_or_for_a_folder_in_use(script, host, tmp_path, capsys):
    assert script.main([str(tmp_path / "set"), "--licences"]) == 0 and "figshare" in capsys.readouterr().out
    assert script.main([str(tmp_path)]) == 1 and "already holds other files" in capsys.readouterr().err
    assert host.asked == []


def test_the_committed_table_gives_the_set_that_the_manual_counts(script):
    rows = script.read_sources()
    assert {row["repository"] for row in rows} == script.COMMITS.keys()
    groups = []
    for split, counts in (("train", (772, 97)), ("test", (430, 53))):
        records = script.tables(rows, split)["data.json"]
        groups.append({record["Group"] for record in records})
        assert (len({record["Path"] for record in records}), len(groups[-1])) == counts
    assert not groups[0] & groups[1]
    assert [len(script.tables(rows, "test")[name]) for name in ("i2i.json", "t2i.json")] == [88, 6]
