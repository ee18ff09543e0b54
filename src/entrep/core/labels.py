"""Classes as data: ids, aliases, hierarchy, mirror partners and prompts."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Self

from pydantic import model_validator

from entrep.core.class_ids import NAMES_ONLY, class_id, ids_are_ambiguous
from entrep.core.errors import EntrepError, suggest
from entrep.core.files import PathLike
from entrep.core.names import label_key, normalize_text
from entrep.core.settings import StrictModel, parse_document
from entrep.core.textfiles import read_toml

FORMAT = 1
DEFAULT_PRESET = "ent7"
_PRESETS = Path(__file__).with_name("presets")


class Label(StrictModel):
    name: str
    aliases: tuple[str, ...] = ()
    parent: str | None = None
    mirror: str | None = None
    prompts: tuple[str, ...] = ()

    @property
    def organ(self) -> str:
        return self.parent or self.name


class LabelSet(StrictModel):
    """An ordered set of classes. A class's id is its position."""

    format: int = FORMAT
    name: str
    classes: tuple[Label, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        mirrors = {label.name: label.mirror or label.name for label in self.classes}
        if len(mirrors) < len(self.classes):
            raise ValueError("a class is listed twice")
        parents = {label.parent for label in self.classes if label.parent}
        if len({label_key(parent) for parent in parents}) < len(parents):
            raise ValueError(f"one parent is spelt in two ways among {', '.join(sorted(parents))}")
        for label in self.classes:
            for spelling in (label.name, *label.aliases):
                if (owner := self._by_key[label_key(spelling)]) != label.name:
                    raise ValueError(f'"{spelling}" names both "{label.name}" and "{owner}"')
            if mirrors.get(mirrors[label.name]) != label.name:
                raise ValueError(f'"{label.name}" mirrors to "{label.mirror}", which does not mirror back')
        return self

    @cached_property
    def _by_key(self) -> dict[str, str]:
        return {label_key(text): c.name for c in self.classes for text in (c.name, *c.aliases)}

    @classmethod
    def load(cls, source: "PathLike | LabelSet") -> "LabelSet":
        """Read a preset's name, a TOML file, or class names between commas."""
        if isinstance(source, LabelSet):
            return source
        presets = {file.stem: file for file in _PRESETS.glob("*.toml")}
        path = presets.get(str(source), Path(source))
        if path.suffix.lower() == ".toml" or path.is_file():
            table = {"name": path.stem} | read_toml(path)
        elif "," in str(source):
            names = filter(None, map(normalize_text, str(source).split(",")))
            table = {"name": "the given labels", "classes": [{"name": name} for name in names]}
        else:
            raise EntrepError(f"{source}: not a label set or a TOML file. {suggest(str(source), presets)}")
        return parse_document(cls, table, source)

    @classmethod
    def infer(cls, spellings: Iterable[str]) -> "LabelSet":
        """Return the default preset if the classes fit it, else a set made of the classes themselves.

        Beside classes of the preset, a near miss of one is a misspelling. It is left out, so that
        `resolve` refuses it.
        """
        preset = cls.load(DEFAULT_PRESET)
        organs = {label_key(label.parent): label.parent for label in preset.classes if label.parent}
        names: dict[str, str] = {}
        for spelling, _ in sorted(Counter(spellings).items(), key=lambda item: (-item[1], item[0])):
            name = preset.find(spelling) or organs.get(label_key(spelling), normalize_text(spelling))
            names.setdefault(label_key(name), name)
        custom = {key: name for key, name in names.items() if not preset.find(name)}
        if len(custom) < len(names):
            typos = {key for key in custom if get_close_matches(key, preset._by_key, n=1, cutoff=0.82)}
            custom = {key: name for key, name in custom.items() if key not in typos}
        if not custom:
            return preset
        known = [label for label in preset.classes if label.name in names.values()]
        present = {label.name for label in known}
        # A sided class brings its partner along, so that a mirrored frame always has a class.
        classes = known + [c for c in preset.classes if c.mirror in present and c.name not in present]
        classes += [Label(name=name) for name in custom.values()]
        return cls(name="this dataset", classes=tuple(sorted(classes, key=lambda c: label_key(c.name))))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(label.name for label in self.classes)

    def find(self, spelling: str) -> str | None:
        return self._by_key.get(label_key(spelling))

    @cached_property
    def _ids_are_ambiguous(self) -> bool:
        return ids_are_ambiguous(self.names, self._by_key)

    def resolve(self, value: str | int, where: object) -> str:
        """Return the class that a name, an alias or an id stands for.

        Where one class's id is another's name, as among "1", "2" and "3", only names are read.
        """
        if isinstance(value, str) and (name := self.find(value)):
            return name
        text = str(value).strip()
        if (number := class_id(text, len(self.classes))) is not None:
            if self._ids_are_ambiguous:
                raise EntrepError(f"{where}: {text} may be a class id. {NAMES_ONLY}")
            return self.classes[number].name
        if text.isdecimal() and (name := self.find(text)):
            return name
        raise EntrepError(f'{where}: "{text}" is not a class of {self.name}. {suggest(text, self.names)}')

    def id_of(self, name: str) -> int:
        return self.names.index(name)

    def mirror_of(self, name: str) -> str:
        return self.classes[self.id_of(name)].mirror or name
