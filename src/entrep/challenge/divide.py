"""Rename a dataset at random, and divide it and its queries among the three splits."""

import secrets
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from entrep.challenge.store import SPLITS
from entrep.core.errors import EntrepError
from entrep.core.names import name_key
from entrep.core.progress import note
from entrep.core.records import Record
from entrep.data.dataset import Dataset, subset, text_queries
from entrep.data.scan import ScannedDataset
from entrep.data.scrubber import Scrubber
from entrep.data.splits import stratified_group_split, stratum
from entrep.data.write import PARTS
from entrep.scoring.submission import TRACKS

Truths = dict[str, dict[str, dict[str, list[str]]]]


@dataclass(frozen=True)
class Division:
    """`truths` is by split, track and query. `sources` leads from each new name back to its record.

    `may_hold_text` has the new names of the frames that the pack holds with no field of view cropped.
    """

    train: Dataset
    test: list[Record]
    truths: Truths
    sources: dict[str, Record]
    may_hold_text: list[str] = field(default_factory=list)


def _scrubber(data: Dataset) -> Scrubber:
    """Classes are the challenge's answers, so one that identifies a patient is refused and not scrubbed."""
    patients = {record.group for record in data.records if record.group}
    scrubber = Scrubber(patients, (record.path.name for record in data.records), data.labels.names)
    for name in data.labels.names:
        if scrubber.scrub_class(name) != name:
            cause = "holds a date, a patient's ID or a file's name"
            raise EntrepError(
                f'{data.source}: the class "{name}" {cause}. Rename it: the pack would show it.'
            )
    return scrubber


def _query_text(text: str, scrubber: Scrubber) -> str:
    """A query is a key, which cannot be escaped. So it loses what a spreadsheet would take for a formula."""
    return scrubber.scrub(text).lstrip("=+-@ ")


def _renamed(scanned: ScannedDataset, parts: Sequence[str]) -> tuple[Dataset, dict[str, Record]]:
    """Names do not follow from the seed or the pixels, so nobody can work out where one came from."""
    data, groups = scanned.data, {number: secrets.token_hex(6) for number in set(scanned.groups.tolist())}
    old = {record.path: record for record in data.records}
    new = {path: Path(f"{secrets.token_hex(12)}.png") for path in old}
    records, scrubber = [], _scrubber(data)
    for record, group, part in zip(data.records, scanned.groups.tolist(), parts, strict=True):
        path = new[record.path]
        texts = {name: getattr(record, name) for name in ("description", "description_en", "device")}
        texts = {name: text and scrubber.scrub(text) for name, text in texts.items()}
        copy = replace(record, name=path.name, path=path, group=f"g{groups[group]}", split=part, **texts)
        records.append(copy)
    pairs: dict[Path, set[Path]] = {}
    for query, partners in data.image_pairs.items():
        for first, second in (pair for partner in partners for pair in ((query, partner), (partner, query))):
            pairs.setdefault(new[first], set()).add(new[second])
    spellings: dict[str, str] = {}
    queries: dict[str, set[Path]] = {}
    for text, frames in text_queries(data).items():
        if frames and any(map(str.isalnum, text := _query_text(text, scrubber))):
            spelling = spellings.setdefault(name_key(text), text)
            queries.setdefault(spelling, set()).update(new[frame] for frame in frames)
    renamed = Dataset(
        data.source,
        tuple(sorted(records, key=lambda record: record.name)),
        data.labels,
        {query: tuple(sorted(pairs[query])) for query in sorted(pairs)},
        {text: tuple(sorted(queries[text])) for text in sorted(queries)},
    )
    return renamed, {new[path].name: record for path, record in old.items()}


def _truths(test: Dataset) -> Truths:
    """A text is one key, so it counts for one split, with all the test frames that answer it."""
    truths: Truths = {split: {track: {} for track in TRACKS} for split in SPLITS}
    split_of = {record.path: str(record.split) for record in test.records}
    for record in test.records:
        if record.region:
            truths[split_of[record.path]]["cls"][record.name] = [record.region]
    for query, partners in test.image_pairs.items():
        truths[split_of[query]]["i2i"][query.name] = [partner.name for partner in partners]
    options = {text: {split_of[frame] for frame in frames} for text, frames in test.text_pairs.items()}
    for text in sorted(options, key=lambda query: (len(options[query]), secrets.token_hex(4))):
        split = min(sorted(options[text]), key=lambda name: len(truths[name]["t2i"]))
        truths[split]["t2i"][text] = [frame.name for frame in test.text_pairs[text]]
    for track in TRACKS:
        if not all(truths[split][track] for split in SPLITS):
            note(f"There is no {track} track: the data has too few answers for it.")
            for split in SPLITS:
                del truths[split][track]
    return truths


def divide(scanned: ScannedDataset, shares: Sequence[float], seed: int) -> Division:
    data = scanned.data
    if (count := len(set(scanned.groups))) < len(PARTS):
        raise EntrepError(f"{data.source}: has {count} groups of frames, too few for {len(PARTS)} splits")
    strata = [(stratum(record), record.path in data.image_pairs) for record in data.records]
    parts = [PARTS[number] for number in stratified_group_split(strata, scanned.groups, shares, seed)]
    renamed, sources = _renamed(scanned, parts)
    train = renamed.split(PARTS[0])
    test = subset(renamed, {record.path for record in renamed.records if record.split in SPLITS})
    truths = _truths(test)
    if not truths[SPLITS[0]]:
        raise EntrepError(f"{data.source}: has no classes, image pairs or descriptions to make a track of")
    counts = Counter((record.split, record.region) for record in renamed.records)
    for part in PARTS:
        if lacking := sorted({region for _, region in counts if region and not counts[part, region]}):
            note(f"{part} has no {', '.join(lacking)}: too few groups hold it.")
    return Division(train, list(test.records), truths, sources)
