"""Match a submission's spelling of a name or a text to the ground truth's."""

from collections.abc import Iterable

from entrep.core.names import name_key

_MAX_LENGTH = 50_000


class NameResolver:
    def __init__(self, names: Iterable[str], are_files: bool) -> None:
        self._exact, self._are_files = set(names), are_files
        self._loose: dict[str, set[str]] = {}
        for name in self._exact:
            for key in self._keys(name):
                self._loose.setdefault(key, set()).add(name)

    def _keys(self, name: str) -> list[str]:
        key = name_key(name)
        return [key, key.rpartition("/")[2]] if self._are_files else [key]

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        if len(name) > _MAX_LENGTH:
            return None
        matches = (self._loose.get(key, ()) for key in self._keys(name))
        return next((next(iter(names)) for names in matches if len(names) == 1), None)
