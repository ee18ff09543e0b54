"""What a training run was asked for, and the model folder that it writes."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from entrep.core.files import PathLike
from entrep.core.progress import note
from entrep.core.textfiles import read_toml
from entrep.language.parser import parser_with
from entrep.model.heads.bundle import Heads
from entrep.model.manifest import HEADS, ONTOLOGY, TEXT_ENCODER, TOKENIZER, ImageEncoderInfo, write_model
from entrep.training.export.graphs import ImageGraph, TextGraph, text_graph
from entrep.training.pretrained import OnnxFile, Pretrained, check_training_is_possible, locate, locate_member
from entrep.training.recipe import Member, load_recipe

_GOOD_INT8_COSINE = 0.95


def _name_graphs(graphs: Sequence[ImageGraph]) -> tuple[dict[str, bytes], tuple[ImageEncoderInfo, ...]]:
    """Give each distinct graph a file. A mirrored view shares the unmirrored view's."""
    names: dict[bytes, str] = {}
    for graph in graphs:
        name, cosine = graph.info.origin.name, graph.info.origin.int8_cosine
        if graph.content not in names and cosine is not None and cosine < _GOOD_INT8_COSINE:
            note(f"{name} quantises badly: int8 and fp32 have a cosine of {cosine:.2f}.")
        names.setdefault(graph.content, f"image-{len(names)}.onnx" if names else "image.onnx")
    infos = tuple(graph.info.model_copy(update={"file": names[graph.content]}) for graph in graphs)
    return {name: content for content, name in names.items()}, infos


class Plan:
    """`encoder` replaces the recipe's last one that is not auxiliary."""

    def __init__(
        self,
        recipe: PathLike,
        encoder: PathLike | None,
        text_encoder: PathLike | None,
        ontology: PathLike | None,
        seed: int,
    ) -> None:
        check_training_is_possible(seed)
        self.name, self.recipe, self.seed, self._encoder = str(recipe), load_recipe(recipe), seed, encoder
        self._text_encoder = text_encoder or self.recipe.text_encoder
        self.extension = {} if ontology is None else read_toml(Path(ontology))
        self.parser = parser_with((ontology, self.extension))

    @cached_property
    def members(self) -> list[tuple[Pretrained | OnnxFile, Member]]:
        """Frozen members come first: search uses their features, which must not be overfitted."""
        members = [*self.recipe.members]
        names: list[PathLike] = [member.encoder for member in members]
        if self._encoder:
            main = max(n for n, member in enumerate(members) if not member.auxiliary)
            old, members[main] = members[main], members[main].with_encoder(self._encoder)
            names[main] = self._encoder
            if (old.revision or old.licence) and old != members[main]:
                note(f"The recipe's revision and licence are for {old.encoder}, and are left out with it.")
        located = [(locate_member(member, name), member) for name, member in zip(names, members, strict=True)]
        return sorted(located, key=lambda pair: (bool(pair[1].tune), pair[1].auxiliary))

    @property
    def tuned(self) -> list[tuple[Pretrained, Member]]:
        return [(source, m) for source, m in self.members if m.tune and isinstance(source, Pretrained)]

    def text_graph(self) -> TextGraph:
        pinned = str(self._text_encoder) == self.recipe.text_encoder
        revision = self.recipe.text_encoder_revision if pinned else None
        return text_graph(locate(self._text_encoder, (TOKENIZER,), revision))

    def write(
        self,
        out: Path,
        graphs: Sequence[ImageGraph],
        text: TextGraph | None,
        heads: Heads,
        resolved: dict[str, int],
        **facts: Any,
    ) -> None:
        """`resolved` joins the recipe in the manifest, and `facts` are its fields about the data."""
        files, infos = _name_graphs(graphs)
        files[HEADS] = heads.to_bytes()
        if self.extension:
            files[ONTOLOGY] = tomli_w.dumps(self.extension).encode()
        if text:
            files |= {TEXT_ENCODER: text.content, TOKENIZER: text.tokenizer}
        members = [m.model_dump(mode="json") | {"encoder": source.name} for source, m in self.members]
        write_model(
            out,
            files,
            image_encoders=infos,
            text_encoder=text.origin if text else None,
            recipe={
                **self.recipe.model_dump(include={"mirror", "camera_views", "patch_head"}),
                "seed": self.seed,
                **resolved,
                "members": members,
            },
            **facts,
        )
