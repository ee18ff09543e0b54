"""Gather what the model card says about a training run."""

from collections.abc import Callable
from typing import Any, NamedTuple

from entrep.core.records import TYPES, Record
from entrep.data.scan import ScannedDataset, members_by_key
from entrep.fitting.devices import confounding_warnings
from entrep.model.training_facts import FrameCount, LossCurve, TrainingFacts


class History(NamedTuple):
    """The epoch whose weights a run ended with, and its loss after each epoch."""

    kept_epoch: int
    losses: list[float]

    def curve(self, run: str, held_out: bool) -> LossCurve:
        return LossCurve(run=run, held_out=held_out, losses=tuple(self.losses), kept_epoch=self.kept_epoch)


def training_facts(scanned: ScannedDataset, **others: Any) -> TrainingFacts:
    """Count the frames and groups. `others` are the fields that the data does not give."""
    records = scanned.data.records

    def counts(key: Callable[[Record], str | None], order: tuple[str, ...]) -> dict[str, FrameCount]:
        rows = members_by_key(map(key, records))
        return {
            name: FrameCount(frames=len(rows[name]), groups=len(set(scanned.groups[rows[name]])))
            for name in order
            if name in rows
        }

    classes = {
        "region": counts(lambda record: record.region, tuple(scanned.data.labels.names)),
        "type": counts(lambda record: record.type, TYPES),
    }
    return TrainingFacts(
        groups=len(set(scanned.groups)),
        ungrouped=sum(not record.group for record in records),
        described=sum(bool(record.descriptions) for record in records),
        classes={head: by_class for head, by_class in classes.items() if by_class},
        devices=counts(lambda record: record.device, tuple(sorted({r.device for r in records if r.device}))),
        warnings=tuple(confounding_warnings(records)),
        **others,
    )
