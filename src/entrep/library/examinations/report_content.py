"""What a report says. It holds only what is recorded: no guess and no suggestion."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from itertools import groupby, zip_longest

from entrep.core.files import digest_of
from entrep.data.dataset import SYNTHETIC_DEVICE
from entrep.language.ontology import LANGUAGES
from entrep.library.examinations.edits import heading_of
from entrep.library.examinations.layout import Examination, ExaminedRegion, lay_out
from entrep.library.examinations.lines import FIELD_OF
from entrep.library.query.details import region_name
from entrep.library.query.snapshot import LibrarySnapshot
from entrep.library.storage.examinations import numbered_examination


@dataclass(frozen=True)
class PrintedFrame:
    """`title` and `line` are by language. `unconfirmed` is "region" or "side" where nobody has said."""

    frame: int
    title: dict[str, str]
    line: dict[str, str]
    unconfirmed: str | None


ReportRow = list[PrintedFrame | None]


@dataclass(frozen=True)
class ReportContent:
    """A row holds up to two frames of one organ, or with `previous_date` one and the last visit's."""

    heading: str
    patient: str
    date: str | None
    previous_date: str | None
    rows: list[ReportRow]
    conclusion: str
    synthetic: bool

    @property
    def frames(self) -> list[PrintedFrame]:
        return [printed for row in self.rows for printed in row if printed]

    @property
    def digest(self) -> str:
        return digest_of(json.dumps(asdict(self), sort_keys=True).encode())


def _printed(snapshot: LibrarySnapshot, examined: ExaminedRegion) -> PrintedFrame:
    frame, names, ontology = examined.frame, snapshot.regions, snapshot.text_pipeline.parser.ontology
    recorded, side = names.settle(frame.label, frame.side, None), frame.side
    if recorded and names.sides_differ(frame.label, side, None):
        recorded, side = names.label(recorded).organ, None
    title = dict.fromkeys(LANGUAGES, "")
    for language in LANGUAGES:
        parts = [getattr(region_name(snapshot, recorded), language)] if recorded else []
        parts += [ontology.name(side, language)] if side and not names.side(recorded) else []
        title[language] = ", ".join(parts)
    # A line in one language is printed in both, since its translation is a suggestion.
    stored = {} if examined.line.conflicts else examined.line.stored
    line = {language: stored.get(name) or "".join(stored.values()) for language, name in FIELD_OF.items()}
    lacks_side = recorded and any(map(names.side, names.parts(recorded)))
    return PrintedFrame(frame.frame, title, line, "side" if lacks_side else None if recorded else "region")


def _split(printed: Mapping[str, PrintedFrame]) -> tuple[dict[str, PrintedFrame], list[PrintedFrame]]:
    """Set apart the frames whose region is a guess, in their order of import, which hints at nothing."""
    known = {name: frame for name, frame in printed.items() if frame.unconfirmed != "region"}
    return known, sorted(
        (printed[name] for name in printed.keys() - known.keys()), key=lambda frame: frame.frame
    )


def _in_pairs(snapshot: LibrarySnapshot, printed: Mapping[str, PrintedFrame]) -> list[ReportRow]:
    known, guessed = _split(printed)
    organs = groupby(known, lambda name: snapshot.regions.label(name).organ)
    groups = [*([known[name] for name in names] for _, names in organs), guessed]
    return [[*frames[start : start + 2]] for frames in groups for start in range(0, len(frames), 2)]


def _beside(printed: Mapping[str, PrintedFrame], earlier: Mapping[str, PrintedFrame]) -> list[ReportRow]:
    """Pair the regions that both visits have confirmed.

    Each visit's other frames follow in its own column.
    """
    (known, guessed), (known_earlier, guessed_earlier) = _split(printed), _split(earlier)
    pairs: list[ReportRow] = [[known[name], known_earlier[name]] for name in known if name in known_earlier]
    rest = [frame for name, frame in known.items() if name not in known_earlier] + guessed
    rest_earlier = guessed_earlier + [frame for name, frame in known_earlier.items() if name not in known]
    return pairs + [[*row] for row in zip_longest(rest, rest_earlier)]


def report_content(snapshot: LibrarySnapshot, examination: Examination, with_previous: bool) -> ReportContent:
    store, shown = snapshot.store, {examined.region: examined for examined in examination.regions}
    printed = {name: _printed(snapshot, examined) for name, examined in shown.items()}
    previous = None
    if with_previous and examination.previous:
        previous = lay_out(snapshot, numbered_examination(store, examination.previous))
        rows = _beside(
            printed, {examined.region: _printed(snapshot, examined) for examined in previous.regions}
        )
    else:
        rows = _in_pairs(snapshot, printed)
    synthetic = any(examined.frame.device == SYNTHETIC_DEVICE for examined in shown.values())
    return ReportContent(
        heading_of(store),
        examination.patient.id,
        examination.date,
        previous.date if previous else None,
        rows,
        examination.conclusion,
        synthetic,
    )
