import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atomic_agent.core.errors import UsageError
from atomic_agent.store.schedule import Schedule

YORK = ZoneInfo("America/New_York")


def runs(schedule, start, count):
    now, found = datetime.fromisoformat(start).replace(tzinfo=YORK).timestamp(), []
    for _ in range(count):
        now = schedule.after(now)
        found.append(datetime.fromtimestamp(now, YORK).strftime("%d %H:%M %Z"))
    return found


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("0 9 * * *", "2027-03-13", ["13 09:00 EST", "14 09:00 EDT", "15 09:00 EDT"]),
        ("30 2 * * *", "2027-03-13", ["13 02:30 EST", "14 03:30 EDT", "15 02:30 EDT"]),
        ("30 1 * * *", "2027-11-06", ["06 01:30 EDT", "07 01:30 EDT", "08 01:30 EST"]),
        ("30 * * * *", "2027-11-07T01:00", ["07 01:30 EDT", "07 01:30 EST", "07 02:30 EST"]),
        ("0 0 9 * * MON", "2027-03-01", ["01 09:00 EST", "08 09:00 EST", "15 09:00 EDT"]),
    ],
)
def test_cron_across_daylight_saving_time(cron, start, expected):
    assert runs(Schedule.parse(cron=cron, tz="america/new york"), start, 3) == expected


def test_a_calendar_rule_keeps_its_time_of_day():
    start = datetime(2027, 3, 1, tzinfo=YORK).timestamp()
    rule = Schedule(start, rule="FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;BYHOUR=8", tz=YORK.key)
    assert runs(rule, "2027-03-01", 3) == ["01 08:00 EST", "15 08:00 EDT", "29 08:00 EDT"]


@given(st.integers(1_700_000_000, 2_000_000_000), st.integers(1, 10**6), st.integers(0, 23))
def test_the_next_run_is_later_and_no_later_than_it_must_be(now, every, hour):
    due = Schedule(1_600_000_000, every).after(now)
    assert now < due <= now + every
    assert (due - 1_600_000_000) % every == 0
    assert now < Schedule(cron=f"30 {hour} * * *", tz=YORK.key).after(now) <= now + 25 * 3600


@pytest.mark.parametrize(
    ("typed", "seconds"), [("90", 90), ("1h30m", 5400), ("2 Hours", 7200), ("1.5d", 129_600)]
)
def test_intervals_as_people_type_them(typed, seconds):
    assert Schedule.parse(every=typed).every == seconds


def test_times_as_people_type_them():
    moment = datetime(2090, 1, 31, 9, tzinfo=YORK).timestamp()
    for typed in ("2090-01-31 09:00", "2090-01-31t14:00z", f"{moment:.0f}", f"{moment:.0f}000"):
        assert Schedule.parse(typed, tz=YORK.key).at == moment
    assert 0 < Schedule.parse("9:05").at - time.time() <= 25 * 3600
    with pytest.raises(UsageError):
        Schedule.parse("01/02/2090")
