"""The lines around the editor: what is going on, and the status line."""

import time

from textual.strip import Strip

from atomic_agent.commands.live import Live
from atomic_agent.commands.status import Status
from atomic_agent.commands.wording import duration, tokens
from atomic_agent.core.text import dollars, line
from atomic_agent.tui.lines import BLANK, Part, fit, span, spread

MODES = {"default": "bold", "plan": "bold cyan", "auto": "bold green", "bypass": "bold red"}
BAR = 20
QUEUED = 3


def activity(live: Live, began: float, spinner: str, width: int) -> list[Strip]:
    if live.card or not (live.busy or live.progress):
        return [BLANK]
    if job := live.progress:
        share = job.done / max(job.total, 1)
        bar = [("━" * round(BAR * share), "cyan"), ("─" * (BAR - round(BAR * share)), "dim")]
        doing: list[Part] = [line(job.label, 40), " ", *bar, f" {share:.0%}"]
    else:
        doing = [
            live.chat.activity or "Working",
            (f" · {duration(time.monotonic() - began)}", "dim"),
        ]
    lines = [
        BLANK,
        fit(width, (f"{spinner} ", "cyan"), *doing, (" · esc stops" * live.busy, "dim")),
    ]
    for text in live.agent.steering[-QUEUED:]:
        lines.append(fit(width, ("  next step: ", "dim"), line(text[:1000], width)))
    return lines


def status_line(status: Status, width: int) -> Strip:
    """Where there is too little room, words go first, then the providers' names."""
    for brief in range(3):
        names = [
            it.rpartition("/")[2] if brief > 1 else it for it in (status.model, *status.workers)
        ]
        crew = f" → {names[1]}" + f" +{len(names) - 2}" * (len(names) > 2) if names[1:] else ""
        hint = " shift+tab" if not brief else ""
        left = span(
            (status.mode, MODES[status.mode]), (hint, "dim"), "  ", names[0], (crew, "magenta")
        )
        right = span(*_figures(status, bool(brief)))
        if left.cell_length + right.cell_length + 2 <= width:
            break
    return spread(width, left, right)


def _figures(status: Status, brief: bool) -> list[Part]:
    word = "ctx" if brief else "context"
    if status.window:
        share = status.context / status.window
        context = f"{word} {share:.0%}", "yellow" if share > 0.8 else "dim"
    else:
        context = f"{word} {tokens(status.context)}", "dim"
    parts: list[Part] = [context, (" · ", "dim"), dollars(status.cost_usd)]
    if status.saved_usd > 0:
        parts += [(" · ", "dim"), (f"saved ~{dollars(status.saved_usd)}", "green")]
    elif status.saved_usd < 0:
        parts += [(" · ", "dim"), (f"extra ~{dollars(-status.saved_usd)}", "yellow")]
    return parts
