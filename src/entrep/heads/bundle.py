"""All of a model's heads, and their file."""

import json
from dataclasses import dataclass

import numpy as np
from safetensors.numpy import load, save

from entrep.heads.classifier import Classifier
from entrep.heads.linear import Linear, unit
from entrep.heads.text_space import TextSpace


@dataclass(frozen=True)
class Heads:
    """A head is None where its labels were missing.

    `typed_regions` are those whose training frames were marked normal or abnormal. The type head
    has nothing to say about any other.
    """

    region: Classifier | None = None
    type: Classifier | None = None
    typed_regions: tuple[str, ...] = ()
    image: Linear | None = None
    text: TextSpace | None = None

    def image_vector(self, features: np.ndarray) -> np.ndarray:
        return unit(self.image(features) if self.image else features)

    def to_bytes(self) -> bytes:
        classifiers = {name: head for name, head in (("region", self.region), ("type", self.type)) if head}
        maps = {name: head.logits for name, head in classifiers.items()}
        if self.image:
            maps["image"] = self.image
        if self.text:
            maps |= {"text.frames": self.text.frames, "text.words": self.text.words}
        facts = {name: {"classes": h.classes, "calibrated": h.calibrated} for name, h in classifiers.items()}
        arrays = {
            f"{name}.{part}": array for name, linear in maps.items() for part, array in vars(linear).items()
        }
        arrays["facts"] = np.frombuffer(
            json.dumps(facts | {"typed_regions": self.typed_regions}).encode(), np.uint8
        )
        return save(arrays)

    @classmethod
    def from_bytes(cls, content: bytes) -> "Heads":
        arrays = load(content)
        facts = json.loads(arrays["facts"].tobytes())

        def linear(name: str) -> Linear:
            return Linear(arrays[f"{name}.weight"], arrays[f"{name}.bias"])

        def classifier(name: str) -> Classifier | None:
            if name not in facts:
                return None
            return Classifier(tuple(facts[name]["classes"]), linear(name), facts[name]["calibrated"])

        return cls(
            classifier("region"),
            classifier("type"),
            tuple(facts["typed_regions"]),
            linear("image") if "image.weight" in arrays else None,
            TextSpace(linear("text.frames"), linear("text.words")) if "text.words.weight" in arrays else None,
        )
