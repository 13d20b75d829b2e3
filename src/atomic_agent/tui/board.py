"""Drawing the Fusion board."""

from collections import Counter

from textual.strip import Strip

from atomic_agent.commands.board import Board, Check, TaskRow
from atomic_agent.commands.wording import counted
from atomic_agent.core.text import head
from atomic_agent.tui.lines import BLANK, Part, cut, fit, span, spread

ROOMY = 8  # up to this many tasks get two lines each
ID_WIDTH = 18
WORKER_WIDTH = 24
LOOK = {
    "waiting": ("○", "dim"),
    "working": ("", "cyan"),
    "checking": ("", "cyan"),
    "ready": ("●", "cyan"),
    "verified": ("✓", "green"),
    "answered": ("✓", "green"),
    "done": ("✓", "green"),
    "unverified": ("?", "yellow"),
    "failed": ("✗", "red"),
    "conflict": ("✗", "red"),
    "denied": ("✗", "red"),
    "skipped": ("-", "dim"),
}


def draw(board: Board, width: int, spinner: str) -> list[Strip]:
    """A frame around the rows; `row_at` says which row a line of it shows."""
    inner, edge = width - 4, "cyan" if board.open else "dim"
    counts = Counter[str](row.status for row in board.rows.values())
    summary = " · ".join(f"{counts[it]} {it}" for it in LOOK if it in counts)
    title = span(("╭─ ", edge), ("Fusion", "bold"), f" {counted(len(board.rows), 'task')} ")
    body = lines(list(board.rows.values()), inner, spinner, len(board.rows) <= ROOMY)
    body += [
        fit(inner, verdict(it.after), (" together: ", "dim"), it.command)
        for it in board.combined.values()
        if it.after is not None
    ]
    left, right = span(("│ ", edge)), span((" │", edge))
    foot = span((" ctrl+t opens a task " if board.open else "", "dim"), ("─╯", edge))
    return [
        spread(width, title, span((f" {summary} ", "dim"), ("─╮", edge)), ("─", edge)),
        *(Strip.join([left, spread(inner, line, BLANK), right]) for line in body),
        spread(width, span(("╰", edge)), foot, ("─", edge)),
    ]


def row_at(board: Board, line: int) -> int:
    each = 2 if len(board.rows) <= ROOMY else 1
    return min(max(line - 1, 0) // each, len(board.rows) - 1)


def lines(rows: list[TaskRow], width: int, spinner: str, roomy: bool) -> list[Strip]:
    names = min(max(len(row.card.id) for row in rows), ID_WIDTH)
    workers = min(max(len(row.worker) for row in rows), WORKER_WIDTH)
    return [line for row in rows for line in _row(row, width, spinner, roomy, names, workers)]


def _row(
    row: TaskRow, width: int, spinner: str, roomy: bool, names: int, workers: int
) -> list[Strip]:
    icon, style = LOOK[row.status]
    name = span(
        (icon or spinner, style), " ", (head(row.card.id, names).ljust(names), "bold"), "  "
    )
    status = span((f" {row.status}", style))
    figures = span(*_figures(row, workers))
    if not roomy:
        return [spread(width, Strip.join([name, figures]), status)]
    return [
        spread(width, Strip.join([name, span(row.card.title)]), status),
        cut(Strip.join([span(" " * name.cell_length), figures]), width),
    ]


def verdict(passed: bool | None) -> Part:
    return ("·", "dim") if passed is None else ("✓", "green") if passed else ("✗", "red")


def _figures(row: TaskRow, room: int) -> list[Part]:
    cells: list[list[Part]] = []
    if row.worker:
        worker = row.worker if len(row.worker) <= room else row.worker.rpartition("/")[2]
        cells += [[(head(worker, room).ljust(room), "magenta")], [(f"try {row.attempt}", "dim")]]
    if row.checks:
        cells.append([("checks ", "dim"), *_proof(row.checks)])
    elif row.card.kind != "change":
        cells.append([(row.card.kind, "dim")])
    if row.speed is not None:
        cells.append([(f"{row.speed:.{int(row.speed < 9.95)}f} tok/s", "dim")])
    cells += [[(row.activity, "dim")]] if row.activity else []
    return [part for cell in cells for part in ("  ", *cell)][1:]


def _proof(checks: list[Check]) -> list[Part]:
    """How each check stood before the work, and how it stands now."""
    before, after = [verdict(it.before) for it in checks], [verdict(it.after) for it in checks]
    return [*before, (" → ", "dim"), *after]
