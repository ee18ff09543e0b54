from pathlib import Path

import entrep
from entrep.cli import options
from entrep.core.progress import printable


def run(
    out: options.ModelOut = Path("base-model"),
    recipe: options.Recipe = "standard",
    text_encoder: options.TextEncoder = None,
    labels: options.Labels = None,
) -> None:
    """Write the pretrained encoders as a model with nobody's labels, which a PC without torch can teach."""
    entrep.base_model(out, recipe=recipe, text_encoder=text_encoder, labels=labels)
    print(f"Wrote the base model to {printable(out)}.")
