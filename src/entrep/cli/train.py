from pathlib import Path
from typing import Annotated

from typer import Argument

import entrep
from entrep.cli import options
from entrep.cli.output import SYNTHETIC, print_json
from entrep.core.progress import printable


def run(
    data: Annotated[
        list[Path], Argument(metavar="DATA...", help="Folders, zips, or tables beside their frames.")
    ],
    out: options.ModelOut,
    recipe: options.Recipe = "standard",
    encoder: options.MemberEncoder = None,
    text_encoder: options.TextEncoder = None,
    labels: options.Labels = None,
    ontology: options.Ontology = None,
    split: options.TrainingSplits = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Train a model on labelled frames."""
    entrep.train(
        data,
        out,
        recipe=recipe,
        encoder=encoder,
        text_encoder=text_encoder,
        labels=labels,
        ontology=ontology,
        split=split,
        seed=seed,
    )
    show_model(out, json)


def show_model(out: Path, json: bool) -> None:
    from entrep.model.manifest import CARD, read_manifest
    from entrep.model.training_facts import HELD_OUT_DEVICE

    manifest = read_manifest(out)
    if json:
        summary = manifest.model_dump(include={"frames", "synthetic", "validation"})
        print_json({"model": out, "fingerprint": manifest.fingerprint} | summary)
        return
    print(f"Trained {printable(out)} on {manifest.frames} frames. Its card is {printable(out / CARD)}.")
    for head, figures in manifest.validation.items():
        if head.startswith(HELD_OUT_DEVICE):
            scored = f"{figures['accuracy']:.1%} of {figures['frames']:.0f} frames"
            print(f"With {printable(head)} left out of training, the region's accuracy: {scored}")
        elif "accuracy" in figures:
            print(f"Accuracy of the {head} on held-out groups: {figures['accuracy']:.1%}")
    if manifest.synthetic:
        print(SYNTHETIC)
