"""Time `entrep index`, from files to a library, beside a plain torch loop over the same encoder.

    python benchmarks/indexing.py MODEL FOLDER    # a model of the fast recipe

entrep is timed as a whole command, start-up included. The torch loop is timed without its imports
and model loading, stores nothing, and gets the best of four DataLoader settings.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from PIL import Image
from torchvision.transforms import v2
from transformers import AutoModel

from entrep.core.files import digest_of, find_frames
from entrep.runtime.manifest import read_manifest


class Frames(torch.utils.data.Dataset):
    def __init__(self, paths, settings):
        self.paths = paths
        steps = [v2.Resize((settings.size,) * 2), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)]
        self.transform = v2.Compose([*steps, v2.Normalize(settings.mean, settings.std)])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        return self.transform(Image.open(self.paths[index]).convert("RGB"))


def torch_rate(network, frames, batch, workers):
    start = time.perf_counter()
    with torch.inference_mode():
        for pixels in torch.utils.data.DataLoader(frames, batch, num_workers=workers):
            network(pixel_values=pixels).pooler_output.numpy()
    return len(frames) / (time.perf_counter() - start)


def entrep_rate(model, paths):
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "entrep",
            "index",
            *paths,
            "--library",
            f"{scratch}/l",
            "--model",
            model,
        ]
        start = time.perf_counter()
        done = subprocess.run([*command, "--json"], capture_output=True, check=True)
        return json.loads(done.stdout)["added"] / (time.perf_counter() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    [encoder] = read_manifest(arguments.model).image_encoders
    network = AutoModel.from_pretrained(encoder.origin.name).eval()
    # entrep would encode a repeated file only once.
    paths = list({digest_of(path.read_bytes()): path for path in find_frames(arguments.folder)}.values())

    sample = Frames(paths[:64], encoder.preprocess)
    torch_rate(network, Frames(paths[:8], encoder.preprocess), 8, 0)
    best = max([(8, 0), (32, 0), (8, 2), (32, 2)], key=lambda setting: torch_rate(network, sample, *setting))
    print(f"{len(paths)} frames; torch with batches of {best[0]} and {best[1]} workers")
    ratios = []
    for _ in range(arguments.rounds):
        plain = torch_rate(network, Frames(paths, encoder.preprocess), *best)
        ours = entrep_rate(arguments.model, paths)
        ratios.append(ours / plain)
        print(f"torch {plain:.1f} frames/s, entrep {ours:.1f} frames/s, {ratios[-1]:.2f}×", flush=True)
    print(f"median {statistics.median(ratios):.2f}×")


if __name__ == "__main__":
    main()
