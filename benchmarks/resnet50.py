"""The plain way, to set beside `tuned`: fine-tune all of ResNet-50 at 224 px.

    python benchmarks/resnet50.py TRAIN TEST --epochs 5

Give as many epochs as fit into `tuned`'s time. All of it goes to one network, with the default
augmentations and losses. It is scored in fp32.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import entrep
from entrep.fitting.tasks import tasks_of
from entrep.training.export.quantise import run_module
from entrep.training.nn.backbones import load_backbone
from entrep.training.nn.finetune import fine_tune
from entrep.training.nn.image_cache import ImageCache
from entrep.training.nn.loop import Run
from entrep.training.pretrained import locate
from entrep.training.recipe import Tune


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--epochs", type=int, required=True)
    arguments = parser.parse_args()
    train, test = entrep.read_dataset(arguments.train), entrep.read_dataset(arguments.test)
    start, epochs = time.perf_counter(), arguments.epochs
    backbone, tasks = load_backbone(locate("timm/resnet50.a1_in1k")), tasks_of(train)
    preprocess, tune = backbone.preprocess, Tune(epochs=epochs, learning_rate=5e-4)
    pixels = ImageCache([record.path for record in train.records], preprocess)
    with TemporaryDirectory() as scratch:
        run = Run("ResNet-50", (0,), Path(scratch, "state"), epochs)
        heads, _ = fine_tune(backbone, pixels, tasks, np.zeros(len(train), bool), tune, run)
    print(f"{epochs} epochs in {(time.perf_counter() - start) / 60:.1f} min")
    inputs = ImageCache([record.path for record in test.records], preprocess).inputs(range(len(test)))
    features = run_module(backbone, inputs)
    for name, task in tasks.heads.items():
        answers = zip(test.records, heads[name](features).argmax(axis=1), strict=True)
        wrong = [task.classes[n] != truth for record, n in answers if (truth := getattr(record, name))]
        print(f"{name}: {sum(wrong)} errors of {len(wrong)}, accuracy {100 * (1 - np.mean(wrong)):.1f}")


if __name__ == "__main__":
    main()
