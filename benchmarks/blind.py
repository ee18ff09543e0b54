"""Check that answers stay the same when the test frames are renamed and their records removed.

python benchmarks/blind.py MODEL DATA
"""

import argparse
import json
import random
import tempfile
import zipfile
from pathlib import Path

import entrep
from entrep.core.files import digest_of, read_bytes
from entrep.data.dataset import image_gallery, text_queries


def answers(model, data, out):
    """Return each track's answers, with a frame named by its content: exact copies cannot be told apart."""
    content = {record.name: digest_of(read_bytes(record.path)) for record in data.records}
    tracks = {}
    for path in entrep.submit(model, data, out=out, top=10):
        document = json.loads(zipfile.ZipFile(path).read(f"{path.stem}.json"))
        tracks[path.stem] = {
            content.get(key, key): [content[name] for name in value] if isinstance(value, list) else value
            for key, value in document.items()
        }
    return tracks


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data")
    arguments = parser.parse_args()
    data, rng = entrep.read_dataset(arguments.data), random.Random(0)
    alias = {record.path: f"{rng.getrandbits(64):x}.png" for record in data.records}
    with tempfile.TemporaryDirectory() as scratch:
        blind = Path(scratch, "blind")
        blind.mkdir()
        for path, name in alias.items():
            (blind / name).write_bytes(read_bytes(path))
        (blind / "i2i.csv").write_text("\n".join(alias[record.path] for record in image_gallery(data)))
        (blind / "t2i.csv").write_text("\n".join(text_queries(data)), encoding="utf-8")
        seen = answers(arguments.model, data, Path(scratch, "a"))
        unseen = answers(arguments.model, entrep.read_dataset(blind), Path(scratch, "b"))
    for track, expected in seen.items():
        same = sum(unseen[track].get(key) == value for key, value in expected.items())
        print(f"{track}: {same} of {len(expected)} answers are the same")


if __name__ == "__main__":
    main()
