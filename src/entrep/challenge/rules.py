"""`challenge.toml`: the tracks, phases, quotas and usage agreement."""

from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import tomli_w
from pydantic import ConfigDict, Field, field_validator, model_validator

from entrep.core.errors import EntrepError
from entrep.core.files import digest_of
from entrep.core.settings import StrictModel, parse_document
from entrep.core.textfiles import read_toml

FORMAT = 1
RULES = "challenge.toml"
TITLES = {"cls": "Classification", "i2i": "Image to image", "t2i": "Text to image"}
_AGREEMENT = """\
We will use the data for this challenge and for research only, and will not pass it on.
We will not try to identify any patient, and will not label the test frames by hand.
We will declare all pretrained weights and outside data, and will use no private outside data.
We accept that our submissions may be audited.
"""


def zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        [example] = get_close_matches(str(name), available_timezones(), 1, 0.85) or ["Asia/Ho_Chi_Minh"]
        raise EntrepError(f'"{name}" is not a time zone. Give an IANA name, such as "{example}".') from error


class _RuleTable(StrictModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    @field_validator("*", mode="before")
    @classmethod
    def _not_boolean(cls, value: object) -> object:
        """`quota = false` would otherwise be a quota of 0."""
        if isinstance(value, bool):
            raise ValueError(f"{str(value).lower()} is not a value of this setting")
        return value


class Track(_RuleTable):
    title: str


class Phase(_RuleTable):
    """Quotas count one team's accepted submissions to one track. Days begin at midnight in `time_zone`."""

    name: str = Field(min_length=1)
    time_zone: str
    opens: datetime
    closes: datetime
    quota: int | None = Field(None, ge=0)
    daily_quota: int | None = Field(None, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _in_its_zone(cls, fields: Any) -> Any:
        """A time without an offset is in the phase's zone. A bare date counts its whole day."""
        if not isinstance(fields, dict) or "time_zone" not in fields:
            return fields
        time_zone, fields = zone(fields["time_zone"]), dict(fields)
        for name, days in (("opens", 0), ("closes", 1)):
            if isinstance(moment := fields.get(name), str):
                moment = (date if len(moment) <= len("2026-01-31") else datetime).fromisoformat(moment)
            if type(moment) is date:
                moment = datetime.combine(moment + timedelta(days), time())
            if isinstance(moment, datetime):
                fields[name] = moment.replace(tzinfo=moment.tzinfo or time_zone).astimezone(UTC)
            elif moment is not None:  # A number would be read as seconds since 1970.
                raise ValueError(f"{name} = {moment} is not a date. Write 2027-01-31 or 2027-01-31 09:00:00.")
        return fields

    def local(self, moment: datetime) -> datetime:
        return moment.astimezone(zone(self.time_zone))

    def written(self, moment: datetime) -> str:
        return f"{self.local(moment):%Y-%m-%d %H:%M} ({self.time_zone})"


class Agreement(_RuleTable):
    version: str = Field(min_length=1)
    text: str = Field(min_length=1)

    @property
    def digest(self) -> str:
        """Changing the text asks every team again, even if the version was left as it was."""
        return digest_of(f"{self.version}\n{self.text}".encode())


class Rules(_RuleTable):
    format: int = FORMAT
    name: str = Field(min_length=1)
    description: str = ""
    registration: Literal["open", "closed"] = "open"
    max_upload_mib: int = Field(16, ge=1, le=256)
    tracks: dict[Literal["cls", "i2i", "t2i"], Track] = Field(min_length=1)
    phases: list[Phase] = Field(min_length=1)
    agreement: Agreement

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({phase.name for phase in self.phases}) < len(self.phases):
            raise ValueError("two phases have the same name")
        for phase in self.phases:
            if phase.closes <= phase.opens:
                raise ValueError(f'the phase "{phase.name}" closes before it opens')
        for first, second in pairwise(self.phases):
            if second.opens < first.closes:
                raise ValueError(f'the phase "{second.name}" opens before "{first.name}" closes')
        return self

    def phase_at(self, moment: datetime) -> Phase | None:
        return next((phase for phase in self.phases if phase.opens <= moment < phase.closes), None)

    def why_closed(self, moment: datetime) -> str:
        """Say, of a moment outside every phase, when the next opens or when the last one closed."""
        if coming := next((phase for phase in self.phases if moment < phase.opens), None):
            return f'No phase is open. "{coming.name}" opens at {coming.written(coming.opens)}.'
        last = self.phases[-1]
        return f'No phase is open. The last, "{last.name}", closed at {last.written(last.closes)}.'


def read_rules(path: Path) -> Rules:
    return parse_document(Rules, read_toml(path), path)


def first_rules(name: str, tracks: list[str], time_zone: str, days: int) -> str:
    """Return a file to start from, with one phase that opens today."""
    midnight = datetime.combine(datetime.now(zone(time_zone)).date(), time())
    dates = {"opens": midnight, "closes": midnight + timedelta(days)}
    head = {"format": FORMAT, "name": name, "description": "", "registration": "open", "max_upload_mib": 16}
    phase = {"name": "Development", "time_zone": time_zone, **dates, "quota": 100, "daily_quota": 5}
    sections = [
        "# The server follows changes to this file.",
        tomli_w.dumps(head),
        tomli_w.dumps({"tracks": {track: {"title": TITLES[track]} for track in tracks}}),
        "# Add a [[phases]] table for each later phase. Quotas are for one team and one track.",
        "[[phases]]\n" + tomli_w.dumps(phase),
        "# This text is a starting point, not legal advice. Teams must accept every change to it.",
        tomli_w.dumps({"agreement": {"version": "1", "text": _AGREEMENT}}, multiline_strings=True),
    ]
    return "\n".join(sections)
