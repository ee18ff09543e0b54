"""Take what a folder's tables and names say about its frames."""

import os
from collections.abc import Iterable
from pathlib import Path

from entrep.core.errors import EntrepError
from entrep.core.files import PathLike, find_frames
from entrep.core.labels import LabelSet
from entrep.core.progress import report_skipped
from entrep.core.records import Results, Skipped
from entrep.data.layout import group_in_name
from entrep.data.read import read_dataset

FIELDS = ("region", "type", "description", "description_en", "group", "device")
Facts = dict[str, str]


def frames_with_facts(
    sources: PathLike | Iterable[PathLike], labels: LabelSet
) -> Results[tuple[Path, Facts]]:
    """A table that cannot be read is reported, and its frames are still taken.

    Only the model's classes and organs count as regions, since an archive's folders are often dates.
    """
    found: Results[tuple[Path, Facts]] = Results()
    organs = {label.parent for label in labels.classes}
    for source in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        frames, records = find_frames(source), {}
        try:
            if frames != [source]:
                records = {record.path: record for record in read_dataset(source).records}
        except EntrepError as error:
            found.skipped.append(Skipped(source, f"its labels were not read: {error}"))
            report_skipped(found.skipped[-1])
        for frame in frames:
            facts = {name: getattr(records.get(frame), name, None) for name in FIELDS}
            if (region := facts["region"]) and region not in organs:
                facts["region"] = labels.find(region) or _organ_of(region, labels)
            facts["group"] = facts["group"] or group_in_name(frame)
            found.append((frame, {name: value for name, value in facts.items() if value}))
    return found


def _organ_of(region: str, labels: LabelSet) -> str | None:
    """A model that knows only "ear" can still use "ear-left"."""
    preset = LabelSet.infer(())
    name = preset.find(region)
    return name and labels.find(preset.classes[preset.id_of(name)].parent or name)
