"""All of a model's heads, and their file."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from safetensors.numpy import load, save

from entrep.model.heads.classifier import Classifier, EnsembleMember
from entrep.model.heads.concepts import Concepts
from entrep.model.heads.linear import Linear, l2_normalize, sigmoid
from entrep.model.heads.novelty import Novelty, organ_discount
from entrep.model.heads.outputs import HeadOutputs

Part = TypeVar("Part", Linear, Novelty)


@dataclass(frozen=True)
class TextSpace:
    frames: Linear
    words: Linear


@dataclass(frozen=True)
class Ranking:
    """Ranking settings chosen by validation. The defaults apply where there was too little data.

    `gate_levels` numbers the regions, with one number for those that the gate does not tell apart.
    Two frames whose cosine passes `same_patient` are taken for one patient's.
    """

    gate: float = 0.0
    gate_levels: Sequence[int] = (0,)
    rerank: float = 0.0
    same_patient: float = 0.9
    cases: tuple[float, ...] = (2.0, 1.0, 1.0)  # Image cosine, same region, same findings.
    words: tuple[float, ...] = (2.0, 1.0, 2.0)  # Text cosine, findings, stored description.
    describe: tuple[float, ...] = (2.0, 1.0, 1.0)  # Text cosine, findings named, findings left out.
    completeness: float = 0.0  # In a search by words, how little else a frame shows.

    @property
    def text_weights(self) -> tuple[float, ...]:
        return *self.words, self.completeness


@dataclass(frozen=True)
class Capabilities:
    """What a model can do. Callers ask this, and not how the model was made."""

    classify: bool
    describe: bool
    recognise_concepts: bool  # Its probabilities may confirm or deny a query's term.
    guess_any_words: bool  # It ranks by words that it was never trained on, though only roughly.
    teach: bool  # Its answers are worth passing on, to a student or to a lesson.


@dataclass(frozen=True)
class Heads:
    """A head is None where its labels were missing.

    `typed_regions` are those whose training frames were marked normal or abnormal. The type head
    has nothing to say about any other. Vectors come from the first `width` features, which are the
    frozen encoders' and never include a mirrored view: averaging with that would erase the side.
    `vocabulary` and `descriptions` are what training read, less anything that could name a patient.
    A `base` model has seen no real frame, so a library also fits its image vector and its flag.
    """

    width: int
    quality_limits: tuple[float, ...]
    region: Classifier | None = None
    type: Classifier | None = None
    typed_regions: tuple[str, ...] = ()
    image: Linear | None = None
    text: TextSpace | None = None
    novelty: Novelty | None = None
    findings: Linear | None = None
    patches: Linear | None = None
    concepts: Concepts = field(default_factory=Concepts)
    ranking: Ranking = field(default_factory=Ranking)
    vocabulary: Sequence[str] = ()
    descriptions: Sequence[Sequence[str]] = ()
    zero_shot: bool = False
    familiar: Novelty | None = None
    domain: Novelty | None = None
    patch_pooling: Linear | None = None
    discounted_organs: Sequence[int] = ()
    base: bool = False

    def is_unfamiliar(self, features: np.ndarray) -> bool:
        """`novelty` knows the training frames, and `familiar` those that a library's users labelled."""
        discount = 1.0
        if self.region and self.discounted_organs:
            discount = float(organ_discount(self.region.probabilities(features), self.discounted_organs))
        verdicts = [self.novelty.is_unfamiliar(features, discount)] if self.novelty else []
        verdicts += [self.familiar.is_unfamiliar(features)] if self.familiar else []
        return bool(verdicts) and all(verdicts)

    def is_out_of_domain(self, features: np.ndarray) -> bool:
        """Is the frame unlike the known ones, if only by its camera? It may still get a good answer."""
        if self.domain is None:
            return self.is_unfamiliar(features)
        return all(detector.is_unfamiliar(features) for detector in (self.domain, self.familiar) if detector)

    @property
    def patch_units(self) -> int:
        return len(self.patch_pooling.bias) if self.patch_pooling else 0

    def with_patch_units(self, features: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Put the patch head's max-pooled units after the frozen encoders' features."""
        assert self.patch_pooling
        units = self.patch_pooling(tokens).max(axis=-2).clip(0)
        return np.concatenate([features[..., : self.width], units, features[..., self.width :]], axis=-1)

    @cached_property
    def can(self) -> Capabilities:
        trained = not self.zero_shot
        return Capabilities(
            classify=bool(self.region or self.type),
            describe=trained and bool(self.concepts.rules or self.text),
            recognise_concepts=trained and bool(self.concepts.rules),
            guess_any_words=self.zero_shot,
            teach=trained,
        )

    def outputs(self, features: np.ndarray) -> HeadOutputs:
        regions, types = (head.probabilities(features) if head else None for head in (self.region, self.type))
        findings = sigmoid(self.findings(features)) if self.findings else None
        return HeadOutputs.of(features.shape[:-1], regions, types, findings)

    def image_vector(self, features: np.ndarray) -> np.ndarray:
        return l2_normalize(self.image(features) if self.image else features[..., : self.width])

    def to_bytes(self) -> bytes:
        parts: dict[str, Linear | Novelty | None] = {"image": self.image, "novelty": self.novelty}
        parts |= {"findings": self.findings, "patches": self.patches, "familiar": self.familiar}
        parts |= {"domain": self.domain, "patch_pooling": self.patch_pooling}
        if self.text:
            parts |= {"text.frames": self.text.frames, "text.words": self.text.words}
        facts: dict[str, Any] = {"width": self.width, "typed_regions": self.typed_regions}
        facts |= {"quality_limits": self.quality_limits, "vocabulary": self.vocabulary}
        facts |= {"concepts": asdict(self.concepts), "ranking": asdict(self.ranking)}
        facts |= {"descriptions": self.descriptions, "zero_shot": self.zero_shot}
        facts |= {"discounted_organs": self.discounted_organs, "base": self.base}
        for name, head in (("region", self.region), ("type", self.type)):
            if head:
                parts |= {f"{name}.{number}": member.logits for number, member in enumerate(head.members)}
                parts[f"{name}.correction"] = head.correction
                members = [(member.start, member.share) for member in head.members]
                facts[name] = {"classes": head.classes, "temperature": head.temperature, "voters": members}
        arrays = {f"{name}.{key}": a for name, part in parts.items() if part for key, a in vars(part).items()}
        return save(arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)})

    @classmethod
    def from_bytes(cls, content: bytes) -> "Heads":
        arrays = load(content)
        facts = json.loads(arrays["facts"].tobytes())

        def part(kind: "type[Part]", name: str) -> Part:
            return kind(*(arrays[f"{name}.{array.name}"] for array in fields(kind)))

        def linear(name: str) -> Linear | None:
            return part(Linear, name) if f"{name}.weight" in arrays else None

        def novelty(name: str) -> Novelty | None:
            return part(Novelty, name) if f"{name}.limit" in arrays else None

        def classifier(name: str) -> Classifier | None:
            if not (head := facts.get(name)):
                return None
            members = (
                EnsembleMember(start, part(Linear, f"{name}.{n}"), share)
                for n, (start, share) in enumerate(head["voters"])
            )
            correction = linear(f"{name}.correction")
            return Classifier(tuple(head["classes"]), tuple(members), head["temperature"], correction)

        text = "text.words.weight" in arrays
        return cls(
            facts["width"],
            tuple(facts["quality_limits"]),
            classifier("region"),
            classifier("type"),
            tuple(facts["typed_regions"]),
            linear("image"),
            TextSpace(part(Linear, "text.frames"), part(Linear, "text.words")) if text else None,
            novelty("novelty"),
            linear("findings"),
            linear("patches"),
            Concepts(**facts["concepts"]),
            Ranking(**facts["ranking"]),
            facts["vocabulary"],
            facts["descriptions"],
            facts["zero_shot"],
            novelty("familiar"),
            novelty("domain"),
            linear("patch_pooling"),
            facts.get("discounted_organs", ()),
            facts.get("base", False),
        )
