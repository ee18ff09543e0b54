from pathlib import Path
from typing import Annotated

from typer import Option

import entrep
from entrep.cli import options
from entrep.cli.output import SYNTHETIC, print_json
from entrep.core.progress import printable


def run(
    data: options.Data,
    out: Annotated[Path, Option("--out", help="The model folder to write.")],
    recipe: Annotated[str, Option("--recipe", help="fast, tuned, best, or a TOML file.")] = "fast",
    encoder: options.Encoder = None,
    text_encoder: Annotated[
        str | None, Option("--text-encoder", help="A sentence encoder: a hub name or a folder.")
    ] = None,
    labels: options.Labels = None,
    ontology: Annotated[
        Path | None, Option("--ontology", help="A TOML file of more concepts and wordings.")
    ] = None,
    split: options.Split = None,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Train a model on labelled frames."""
    from entrep.runtime.manifest import read_manifest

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
    manifest = read_manifest(out)
    if json:
        shown = manifest.model_dump(include={"frames", "synthetic", "validation"})
        print_json({"model": out, "fingerprint": manifest.fingerprint} | shown)
        return
    print(f"Trained {printable(out)} on {manifest.frames} frames.")
    for head, figures in manifest.validation.items():
        if "accuracy" in figures:
            print(f"Accuracy of the {head} on held-out groups: {figures['accuracy']:.1%}")
    if manifest.synthetic:
        print(SYNTHETIC)
