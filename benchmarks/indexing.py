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
from entrep.core.parallel import cores, map_in_order
from entrep.model.encoders import Graph
from entrep.model.manifest import read_manifest
from entrep.training.nn.backbones import load_backbone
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


def saved_again(source, folder, suffix, copies):
    """entrep would encode a repeated file only once, so each copy ends in its own number."""
    distinct = {digest_of(path.read_bytes()): path for path in find_frames(source)}
    for digest, path in distinct.items():
        first = folder / f"0-{digest}.{suffix}"
        ImageOps.pad(Image.open(path).convert("RGB"), (640, 480)).save(first, quality=92)
        for copy in range(1, copies):
            first.with_stem(f"{copy}-{digest}").write_bytes(first.read_bytes() + b"%d" % copy)
    return sorted(folder.iterdir())


def operations(module, size):
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        module(torch.zeros(1, 3, size, size))
    return counter.get_total_flops()


def peak(integer):
    """Return the operations a second of large products on every core at once, as ONNX Runtime does them."""
    given, result, product = ("uint8", "int32", "MatMulInteger") if integer else ("float", "float", "MatMul")
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]> g ({given}[1, {SIDE}, {SIDE}] x) => ({result}[1, m, n] y)'
        f"{{ y = {product}(x, w) }}"
    )
    x = np.ones((SIDE, SIDE), np.uint8 if integer else np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(x.astype(np.int8) if integer else x, "w"))
    graph, calls = Graph(model.SerializeToString()), 4 * cores()
    return 2 * SIDE**3 * calls / min(timeit.repeat(lambda: [*map_in_order(graph, [x] * calls)], number=1))


def model_operations(folder):
    members = map(Member.model_validate, read_manifest(folder).recipe["members"])
    backbones = (load_backbone(locate(member.encoder), member) for member in members)
    return sum(operations(backbone.for_export(), backbone.preprocess.size) for backbone in backbones)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--copies", type=int, default=3)
    parser.add_argument("--suffix", default="jpg", choices=("jpg", "png"))
    arguments = parser.parse_args()
    encoder = read_manifest(arguments.models[0]).image_encoders[0]
    network = AutoModel.from_pretrained(encoder.origin.name).eval()
    with tempfile.TemporaryDirectory() as folder:
        paths = saved_again(arguments.folder, Path(folder), arguments.suffix, arguments.copies)
        sample = Frames(paths[:64], encoder.preprocess)
        torch_rate(network, Frames(paths[:8], encoder.preprocess), 8, 0)
        best = max([(8, 0), (32, 0), (8, 2), (32, 2)], key=lambda own: torch_rate(network, sample, *own))
        print(f"{len(paths)} frames; torch with batches of {best[0]} and {best[1]} workers")
        rounds = []
        for _ in range(arguments.rounds):
            plain = torch_rate(network, Frames(paths[:256], encoder.preprocess), *best)
            rounds.append([plain, *(entrep_rate(model, folder) for model in arguments.models)])
            print("Frames a second, torch first:", np.round(rounds[-1], 1), flush=True)
    int8, fp32 = peak(True), peak(False)
    whole = operations(load_backbone(locate(encoder.origin.name)), encoder.preprocess.size)
    print(f"Peaks: int8 {int8 / 1e9:.0f} G operations a second, fp32 {fp32 / 1e9:.0f} G")
    for column, name in enumerate(["torch", *arguments.models]):
        rate = statistics.median(own[column] for own in rounds)
        ratio = statistics.median(own[column] / own[0] for own in rounds)
        work, most = (model_operations(name), int8) if column else (whole, fp32)
        print(f"{name}: {rate:.1f} frames/s, {ratio:.2f}×;", end=" ")
        print(f"{work / 1e9:.1f} G operations a frame, {rate * work / most:.0%} of the peak")


if __name__ == "__main__":
    main()
