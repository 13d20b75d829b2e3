"""What was spent, by day, model and project. It outlives the conversations that spent it."""

import os
import sqlite3
import sys
import time
from typing import Literal

from msgspec import Struct

from atomic_agent.core.messages import Usage
from atomic_agent.loop.budget import share

TABLES = [
    """CREATE TABLE usage (
        day TEXT NOT NULL, model TEXT NOT NULL, project TEXT NOT NULL,
        requests INTEGER NOT NULL, input INTEGER NOT NULL, cached INTEGER NOT NULL,
        output INTEGER NOT NULL, cost REAL NOT NULL, solo REAL NOT NULL, unpriced INTEGER NOT NULL,
        PRIMARY KEY (day, model, project)) WITHOUT ROWID""",
    "CREATE TABLE holds (process INTEGER NOT NULL, amount REAL NOT NULL, time REAL NOT NULL)",
]
SUMS = ("requests", "input", "cached", "output", "cost", "solo", "unpriced")
BOOK = (
    f"INSERT INTO usage VALUES (?, ?, ?{', ?' * len(SUMS)}) ON CONFLICT DO UPDATE SET "
    + ", ".join(f"{it} = {it} + excluded.{it}" for it in SUMS)
)
HOLD_SECONDS = 3600

Grouping = Literal["day", "model", "project", "all"]


class Total(Struct, frozen=True):
    id: str  # the day, the model or the project
    requests: int
    input: int
    cached: int
    output: int
    cost_usd: float
    solo_estimate_usd: float  # of the turns that ended, booked to their planner
    unpriced: int  # requests whose price is unknown, which the cost leaves out


def day(ago: int = 0) -> str:
    """By the local calendar."""
    now = time.localtime()
    noon = time.mktime((now.tm_year, now.tm_mon, now.tm_mday - ago, 12, 0, 0, 0, 0, -1))
    return time.strftime("%Y-%m-%d", time.localtime(noon))


def book(
    database: sqlite3.Connection,
    model: str,
    project: str,
    usage: Usage,
    cost: float | None,
    solo: float = 0.0,
) -> None:
    counts = (usage.requests, usage.input, usage.cached, usage.output)
    today = time.strftime("%Y-%m-%d")
    database.execute(BOOK, (today, model, project, *counts, cost or 0, solo, cost is None))


def totals(database: sqlite3.Connection, by: Grouping, days: int | None = None) -> list[Total]:
    """Over the last `days`, today included. Days come latest first, and others dearest first."""
    column = {"day": "day", "model": "model", "project": "project", "all": "'all'"}[by]
    sums = ", ".join(
        f"round(sum({it}), 6)" if it in ("cost", "solo") else f"sum({it})" for it in SUMS
    )
    order = "1 DESC" if by == "day" else "sum(cost) DESC, sum(requests) DESC"
    query = f"SELECT {column}, {sums} FROM usage WHERE day >= ? GROUP BY 1 ORDER BY {order}"
    since = day(days - 1) if days and days < 10_000 else ""
    return [Total(*row) for row in database.execute(query, [since])]


class DailyCap:
    """A purse that all conversations share, in whichever process they run."""

    def __init__(self, database: sqlite3.Connection, dollars: float) -> None:
        self._database = database
        self._dollars = dollars

    def take(self, least: float, most: float) -> float | None:
        execute, now = self._database.execute, time.time()
        with self._database:
            execute("BEGIN IMMEDIATE")
            for row, process, since in execute("SELECT rowid, process, time FROM holds").fetchall():
                if since < now - HOLD_SECONDS or not _alive(process):
                    execute("DELETE FROM holds WHERE rowid = ?", [row])
            (spent,) = execute("SELECT total(cost) FROM usage WHERE day = ?", [day()]).fetchone()
            (held,) = execute("SELECT total(amount) FROM holds").fetchone()
            refusal = (
                f"Stopped at ${spent:.4f} today: the next request could pass the daily budget of "
                f"${self._dollars:g}. Raise daily_budget in config.toml, or go on tomorrow."
            )
            if (amount := share(self._dollars - spent, held, least, most, refusal)) is not None:
                execute("INSERT INTO holds VALUES (?, ?, ?)", [os.getpid(), amount, now])
        return amount

    def release(self, amount: float) -> None:
        one = "SELECT min(rowid) FROM holds WHERE process = ? AND amount = ?"
        self._database.execute(f"DELETE FROM holds WHERE rowid = ({one})", [os.getpid(), amount])


def _alive(process: int) -> bool:
    try:
        if sys.platform != "win32":
            os.kill(process, 0)
    except OSError:
        return False
    return True
