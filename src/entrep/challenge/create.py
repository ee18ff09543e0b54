"""From a labelled dataset to a challenge folder."""

import json
import math
import secrets
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path

from entrep.challenge.divide import Division, divide
from entrep.challenge.pack import PACK, write_pack
from entrep.challenge.rules import RULES, first_rules, zone
from entrep.challenge.store import PUBLIC, SPLITS, ChallengeStore
from entrep.challenge.truth import GROUPS, TRUTH, read_truth
from entrep.core.atomic import atomic_folder, check_replaceable, private_mode
from entrep.core.errors import EntrepError
from entrep.core.names import label_key, normalize_text
from entrep.core.spreadsheets import csv_bytes
from entrep.core.textfiles import json_bytes
from entrep.data.dataset import SYNTHETIC_DEVICE, Dataset
from entrep.data.read import LABELS_FILE
from entrep.data.scan import scan_dataset
from entrep.data.write import labels_bytes
from entrep.imaging.decode import read_frame
from entrep.imaging.field_of_view import mask_to_field_of_view, may_hold_text
from entrep.imaging.write import png_bytes
from entrep.scoring.checking import Questions

SOURCES, MAY_HOLD_TEXT = "sources.csv", "may-hold-text.csv"


def _sources_table(division: Division, names: Iterable[str]) -> bytes:
    wanted = set(names)
    rows = (
        {"Name": record.name, "Split": record.split, "Original": str(division.sources[record.name].path)}
        for record in (*division.train.records, *division.test)
        if record.name in wanted
    )
    return csv_bytes(("Name", "Split", "Original"), rows)


def _write_truth(folder: Path, division: Division) -> None:
    for split in SPLITS:
        (split_folder := folder / TRUTH / split).mkdir(parents=True)
        for track, answers in division.truths[split].items():
            table = {query: answer if answer[1:] else answer[0] for query, answer in sorted(answers.items())}
            (split_folder / f"{track}.json").write_bytes(json_bytes(table))
        # The device of phantoms is what marks scores against this truth as synthetic.
        device = {"Device": SYNTHETIC_DEVICE} if division.train.synthetic else {}
        groups = [{"Path": r.name, "Group": r.group} | device for r in division.test if r.split == split]
        (split_folder / GROUPS).write_bytes(csv_bytes(("Path", "Group", *device), groups))
        (split_folder / LABELS_FILE).write_bytes(labels_bytes(division.train.labels))
    (folder / SOURCES).write_bytes(_sources_table(division, division.sources))


def questions_of(division: Division) -> Questions:
    """Queries are sorted, so their order tells neither their answers nor their split."""
    labels, truths = division.train.labels, division.truths
    queries = {track: sorted(q for split in SPLITS for q in truths[split][track]) for track in truths[PUBLIC]}
    names = {label_key(text): label.name for label in labels.classes for text in (label.name, *label.aliases)}
    return Questions(sorted(record.name for record in division.test), queries, labels.names, names)


def lay_out(folder: Path, division: Division, rules: str, synthetic: bool) -> None:
    """Write all of a challenge but its pack."""
    questions, labels = questions_of(division), division.train.labels
    _write_truth(folder, division)
    (folder / RULES).write_text(rules, encoding="utf-8")
    with closing(ChallengeStore(folder)) as store, store.writing():
        store.set("questions", json.dumps(asdict(questions)))
        store.set("labels", labels.model_dump_json())
        store.set("synthetic", synthetic)
        digest, text = read_truth(folder / TRUTH / PUBLIC, questions, labels).stored()
        store.run("INSERT INTO truths VALUES (?, ?, ?)", PUBLIC, digest, text)
        store.log("entrep", "created", public_truth=digest)


def create(
    data: Dataset,
    out: Path,
    name: str,
    time_zone: str = "UTC",
    days: int = 30,
    shares: Sequence[float] = (50, 25, 25),
    seed: int | None = None,
    crop: bool = True,
    finish: Callable[[Path], object] = lambda _: None,
) -> Division:
    """Without a seed the split cannot be made again. `finish` adds to the folder before it appears."""
    if not all(math.isfinite(share) and share > 0 for share in shares):
        raise EntrepError("Each of the three shares must be more than 0.")
    zone(time_zone)
    check_replaceable(out)
    mode = private_mode()
    division = divide(scan_dataset(data), shares, secrets.randbits(32) if seed is None else seed)
    questions = questions_of(division)
    uncropped: list[str] = []

    def picture(name: str) -> bytes:
        image = read_frame(division.sources[name].path)
        masked = mask_to_field_of_view(image) if crop else image
        if may_hold_text(image, masked):
            uncropped.append(name)
        return png_bytes(masked)

    with atomic_folder(out, mode=mode) as partial:
        rules = first_rules(normalize_text(name) or "Challenge", [*questions.queries], time_zone, days)
        lay_out(partial, division, rules, data.synthetic)
        write_pack(partial / PACK, division.train, questions.frames, questions.queries, picture)
        if uncropped:
            (partial / MAY_HOLD_TEXT).write_bytes(_sources_table(division, uncropped))
        finish(partial)
    return replace(division, may_hold_text=sorted(uncropped))
