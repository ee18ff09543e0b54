"""All of a model's heads, and their file."""

import json
from dataclasses import dataclass, fields
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load, save

from entrep.heads.classifier import Classifier, Voter
from entrep.heads.linear import Linear, unit
from entrep.heads.novelty import Novelty
from entrep.heads.text_space import TextSpace

Part = TypeVar("Part", Linear, Novelty)


@dataclass(frozen=True)
class Heads:
    """A head is None where its labels were missing.

    `typed_regions` are those whose training frames were marked normal or abnormal. The type head
    has nothing to say about any other. Vectors come from the first `width` features, which are one
    encoder's and never include a mirrored view: averaging with that would erase the side.
    """

    width: int
    quality_limits: tuple[float, ...]
    region: Classifier | None = None
    type: Classifier | None = None
    typed_regions: tuple[str, ...] = ()
    image: Linear | None = None
    text: TextSpace | None = None
    novelty: Novelty | None = None

    def image_vector(self, features: np.ndarray) -> np.ndarray:
        return unit(self.image(features) if self.image else features[..., : self.width])

    def to_bytes(self) -> bytes:
        parts: dict[str, Linear | Novelty | None] = {"image": self.image, "novelty": self.novelty}
        if self.text:
            parts |= {"text.frames": self.text.frames, "text.words": self.text.words}
        facts: dict[str, Any] = {"width": self.width, "typed_regions": self.typed_regions}
        facts["quality_limits"] = self.quality_limits
        for name, head in (("region", self.region), ("type", self.type)):
            if head:
                parts |= {f"{name}.{number}": voter.logits for number, voter in enumerate(head.voters)}
                voters = [(voter.start, voter.share) for voter in head.voters]
                facts[name] = {"classes": head.classes, "temperature": head.temperature, "voters": voters}
        arrays = {f"{name}.{key}": a for name, part in parts.items() if part for key, a in vars(part).items()}
        return save(arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Heads":
        arrays = load(content)
        facts = json.loads(arrays["facts"].tobytes())

        def part(kind: "type[Part]", name: str) -> Part:
            return kind(*(arrays[f"{name}.{field.name}"] for field in fields(kind)))

        def classifier(name: str) -> Classifier | None:
            if not (head := facts.get(name)):
                return None
            voters = (
                Voter(start, part(Linear, f"{name}.{n}"), share)
                for n, (start, share) in enumerate(head["voters"])
            )
            return Classifier(tuple(head["classes"]), tuple(voters), head["temperature"])

        text = "text.words.weight" in arrays
        return cls(
            facts["width"],
            tuple(facts["quality_limits"]),
            classifier("region"),
            classifier("type"),
            tuple(facts["typed_regions"]),
            part(Linear, "image") if "image.weight" in arrays else None,
            TextSpace(part(Linear, "text.frames"), part(Linear, "text.words")) if text else None,
            part(Novelty, "novelty") if "novelty.limit" in arrays else None,
        )
