"""Time `entrep index`, from files to a library, beside a plain torch loop over the first model's encoder.

    python benchmarks/indexing.py FOLDER MODEL [STUDENT]

FOLDER's frames are first saved again at 640 × 480. entrep is timed as a whole command, start-up
included. The torch loop is timed without its imports and model loading, on the first 256 frames, stores
nothing, and gets the best of four DataLoader settings.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import onnx.parser
import torch
from PIL import Image, ImageOps
from torch.utils.flop_counter import FlopCounterMode
from torchvision.transforms import v2
from transformers import AutoModel

from entrep.core.files import digest_of, find_frames
from entrep.core.parallel import cores
from entrep.runtime.encoders import Graph
from entrep.runtime.manifest import read_manifest
from entrep.training.backbones import load_backbone
from entrep.training.pretrained import locate
from entrep.training.recipe import Member

SIDE = 1536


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


def entrep_rate(model, folder):
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "entrep", "index", folder, "--library", f"{scratch}/l", "--json"]
        start = time.perf_counter()
        done = subprocess.run([*command, "--model", model], capture_output=True, check=True)
        return json.loads(done.stdout)["added"] / (time.perf_counter() - start)


def saved_again(source, folder, suffix):
    """entrep would encode a repeated file only once."""
    distinct = {digest_of(path.read_bytes()): path for path in find_frames(source)}
    for digest, path in distinct.items():
        ImageOps.pad(Image.open(path).convert("RGB"), (640, 480)).save(
            folder / f"{digest}.{suffix}", quality=92
        )
    return sorted(folder.iterdir())


def operations(module, size):
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        module(torch.zeros(1, 3, size, size))
    return counter.get_total_flops()


def seconds(work):
    return min(timeit.repeat(work, number=1, repeat=15))


def peaks():
    """Return what one large product reaches, in operations a second: int8 on a core, and fp32 on all."""
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]> g (uint8[1, {SIDE}, {SIDE}] x)'
        " => (int32[1, m, n] y) { y = MatMulInteger(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((SIDE, SIDE), np.int8), "w"))
    graph, x = Graph(model.SerializeToString()), torch.ones(SIDE, SIDE)
    return [
        2 * SIDE**3 / seconds(work)
        for work in (lambda: graph(np.ones((SIDE, SIDE), np.uint8)), lambda: x @ x)
    ]


def model_operations(folder):
    member = Member.model_validate(read_manifest(folder).recipe["members"][0])
    backbone = load_backbone(locate(member.encoder), member)
    return operations(backbone.for_export(), backbone.preprocess.size)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--suffix", default="jpg", choices=("jpg", "png"))
    arguments = parser.parse_args()
    [encoder] = read_manifest(arguments.models[0]).image_encoders
    network = AutoModel.from_pretrained(encoder.origin.name).eval()
    with tempfile.TemporaryDirectory() as folder:
        paths = saved_again(arguments.folder, Path(folder), arguments.suffix)
        sample = Frames(paths[:64], encoder.preprocess)
        torch_rate(network, Frames(paths[:8], encoder.preprocess), 8, 0)
        best = max([(8, 0), (32, 0), (8, 2), (32, 2)], key=lambda own: torch_rate(network, sample, *own))
        print(f"{len(paths)} frames; torch with batches of {best[0]} and {best[1]} workers")
        rounds = []
        for _ in range(arguments.rounds):
            plain = torch_rate(network, Frames(paths[:256], encoder.preprocess), *best)
            rounds.append([plain, *(entrep_rate(model, folder) for model in arguments.models)])
            print("Frames a second, torch first:", np.round(rounds[-1], 1), flush=True)
    int8, fp32 = peaks()
    whole = operations(load_backbone(locate(encoder.origin.name)), encoder.preprocess.size)
    print(f"Peaks: int8 {int8 / 1e9:.0f} G a core, fp32 {fp32 / 1e9:.0f} G in all")
    for column, name in enumerate(["torch", *arguments.models]):
        rate = statistics.median(own[column] for own in rounds)
        ratio = statistics.median(own[column] / own[0] for own in rounds)
        work, peak = (model_operations(name), int8 * cores()) if column else (whole, fp32)
        print(f"{name}: {rate:.1f} frames/s, {ratio:.2f}×;", end=" ")
        print(f"{work / 1e9:.1f} G operations a frame, {rate * work / peak:.0%} of the peak")


if __name__ == "__main__":
    main()
