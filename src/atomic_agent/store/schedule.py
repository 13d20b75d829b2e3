"""When a task runs: reading what people type, and finding the next time."""

import re
import time
from datetime import datetime, timedelta, tzinfo
from datetime import time as clock
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Struct

from atomic_agent.core.errors import UsageError
from atomic_agent.core.extras import needs

UNITS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
PIECE = r"(\d+(?:\.\d+)?)\s*(w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"  # noqa: E501
LATE = 300  # seconds by which a time may have passed while it was being typed
FARTHEST = 100 * 365 * UNITS["d"]


class Schedule(Struct, frozen=True, omit_defaults=True):
    """With no field set: once, as soon as possible."""

    at: float | None = None  # the only run, or where a repetition starts
    every: float | None = None  # seconds
    cron: str | None = None
    rule: str | None = None  # an iCalendar RRULE, which imported jobs may have
    tz: str | None = None

    @classmethod
    def parse(
        cls,
        at: str | None = None,
        every: str | None = None,
        cron: str | None = None,
        tz: str | None = None,
    ) -> "Schedule":
        if every and cron:
            raise UsageError("A task repeats by an interval or by a cron line. Give only one.")
        name = _zone_name(tz) if tz else None
        return cls(
            _moment(at, ZoneInfo(name) if name else None) if at else None,
            _interval(every) if every else None,
            " ".join(cron.split()) if cron else None,
            tz=name,
        )

    @property
    def repeats(self) -> bool:
        return bool(self.every or self.cron or self.rule)

    def anchored(self, now: float) -> "Schedule":
        """With its start and zone written down, so that every machine reads it alike."""
        tz = self.tz
        if (self.cron or self.rule) and not tz:
            with needs("server"):
                from tzlocal import get_localzone_name
            tz = get_localzone_name() or "UTC"
        at = self.at or (now + self.every if self.every else now - now % 60 if self.rule else None)
        return msgspec.structs.replace(self, at=at, tz=tz)

    def first(self, now: float) -> float | None:
        return self.after(now) if self.repeats else self.at or now

    def after(self, now: float) -> float | None:
        """The first run later than `now`. So however many were missed, one makes up for them."""
        if self.every:
            start = self.at or now
            return start + max(0, (now - start) // self.every + 1) * self.every
        if not self.repeats:
            return None
        try:
            zone = ZoneInfo(self.tz or "UTC")
            with needs("server"):
                return self._by_cron(now, zone) if self.cron else self._by_rule(now, zone)
        except (ValueError, KeyError) as error:
            raise UsageError(
                f'"{self.cron or self.rule}" is no schedule ({str(error).rstrip(".")}). '
                'A cron line is "minute hour day month weekday", as in "0 9 * * mon-fri".'
            ) from None

    def _by_cron(self, now: float, zone: tzinfo) -> float:
        from croniter import croniter

        assert self.cron
        now = max(now, (self.at or 0) - 1)
        start, fields = datetime.fromtimestamp(now, zone), self.cron.split()
        # As in cron: an hourly line follows elapsed time, and a time of day follows the wall
        # clock, so that it runs once on the days when the clock skips or repeats an hour.
        hourly = fields[0] == "@hourly" or (len(fields) >= 5 and fields[-4].startswith("*"))
        times = croniter(
            self.cron, start if hourly else start.replace(tzinfo=None), second_at_beginning=True
        )
        while True:
            found: datetime = times.get_next(datetime)
            if (due := (found if hourly else found.replace(tzinfo=zone)).timestamp()) > now:
                return due

    def _by_rule(self, now: float, zone: tzinfo) -> float | None:
        from dateutil.rrule import rrulestr

        rule = rrulestr(self.rule or "", dtstart=datetime.fromtimestamp(self.at or now, zone))
        found = rule.after(datetime.fromtimestamp(now, zone))
        return found.timestamp() if found else None

    def __str__(self) -> str:
        if self.every:
            unit = next((name for name, size in UNITS.items() if not self.every % size), "s")
            return f"every {self.every / UNITS[unit]:.10g}{unit}"
        if self.repeats:
            return f"{self.cron or self.rule} {self.tz or ''}".strip()
        return f"at {local_time(self.at)}" if self.at else "once"


def local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment)).removesuffix(":00")


def _zone_name(text: str) -> str:
    names = {name.casefold(): name for name in available_timezones()}
    if name := names.get(text.strip().casefold().replace(" ", "_")):
        return name
    raise UsageError(f"There is no time zone {text}. Give a name such as Europe/Paris.")


def _interval(text: str) -> float:
    typed = re.sub(r"^([\d.]+)$", r"\1s", text.strip().casefold()[:100])
    if re.fullmatch(f"(?:{PIECE})+", typed):
        seconds = sum(float(count) * UNITS[unit[0]] for count, unit in re.findall(PIECE, typed))
        if 1 <= seconds <= FARTHEST:
            return seconds
    raise UsageError(f'"{text}" is no interval of a second or more. Write 90, 30m, 2h or 1d.')


def _moment(text: str, zone: tzinfo | None) -> float:
    typed, now = text.strip().upper(), time.time()
    try:
        if re.fullmatch(r"\d{10}|\d{13}", typed):
            moment = int(typed) / (1000 if len(typed) == 13 else 1)
        elif typed.startswith(("+", "IN ")):
            moment = now + _interval(typed.removeprefix("+").removeprefix("IN "))
        elif re.fullmatch(r"\d?\d:\d\d", typed):
            day = datetime.combine(datetime.now(zone), clock.fromisoformat(typed.zfill(5)), zone)
            moment = (day if day.timestamp() > now else day + timedelta(days=1)).timestamp()
        else:
            found = datetime.fromisoformat(typed)
            moment = found.replace(tzinfo=found.tzinfo or zone).timestamp()
    except (ValueError, OverflowError):
        raise UsageError(
            f'"{text}" is no time. Write 18:30, "2030-01-31 09:00", +2h or Unix milliseconds.'
        ) from None
    if moment < now - LATE:
        raise UsageError(f"{text} has passed. Give a later time, or none to run at once.")
    if moment > now + FARTHEST:
        raise UsageError(f"{text} is more than 100 years away. Give an earlier time.")
    return moment
