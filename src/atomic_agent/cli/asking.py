"""Asking for an approval on a plain terminal."""

import asyncio
import os
import sys

from atomic_agent.cli.output import note
from atomic_agent.core.events import Answer, ApprovalRequested, Choice

CHOICES: dict[str, Choice] = {"y": "once", "c": "conversation", "r": "rule", "a": "abort"}
LASTING = "[c] for this conversation  [r] save as a rule  "


async def ask(card: ApprovalRequested) -> Answer:
    reach = f", with {card.intent.reach} access" if card.intent.reach else ""
    note(f"\nApproval needed: {card.tool} ({card.category}{reach})\n{card.preview.rstrip()}")
    for check in card.checks:
        note(f"{'passes' if check.passed else 'FAILS'}: {check.command}")
    if card.scope:
        note(f"c and r would allow: {card.scope}")
    question = (
        f"Allow? [y] once  {LASTING if card.scope else ''}[n MESSAGE] reject  [a] abort run: "
    )
    word, _, rest = (await _line(question)).strip().partition(" ")
    key = {"yes": "y", "no": "n", "abort": "a"}.get(word.casefold(), word.casefold())
    if key in CHOICES and not rest:
        return Answer(CHOICES[key])
    return Answer("reject", rest if key == "n" else f"{word} {rest}".strip())


async def _line(question: str) -> str:
    if sys.platform == "win32":
        print(question, end="", file=sys.stderr, flush=True)
        return await asyncio.to_thread(sys.stdin.readline)
    import termios

    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed ahead answers nothing
    print(question, end="", file=sys.stderr, flush=True)
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(0, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(0)
    return os.read(0, 4096).decode(errors="replace")
