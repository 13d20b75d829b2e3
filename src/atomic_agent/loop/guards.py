"""Noticing that a turn is going nowhere."""

import re
from collections import Counter

from atomic_agent.core.events import ModelReplied, ToolFinished
from atomic_agent.core.messages import ToolCall

MAX_REFUSALS = 3
MAX_NUDGES = 2
WARN_AT, STOP_AT = 4, 8
TIMING = re.compile(r"\b\d{1,6}(?:\.\d+)? ?(?:m?s|seconds)\b|duration_ms:? [\d.]+")


class Stuck(Exception):
    """The turn cannot go on; the message says why."""


class Guards:
    """Each method returns words for the model, if any are due, or raises `Stuck`."""

    def __init__(self) -> None:
        self._refusals = 0
        self._nudges = 0
        self._repeats = Counter[int]()
        self._changes: set[int] = set()

    def after_reply(self, reply: ModelReplied) -> str | None:
        if reply.message.calls or (reply.message.text.strip() and reply.stop == "end"):
            self._nudges = 0
            return None
        cut = reply.stop == "length"
        self._nudges += 1
        if self._nudges > MAX_NUDGES:
            raise Stuck(
                "The model's replies kept reaching its output limit."
                if cut
                else "The model kept replying with no answer and no call."
            )
        if cut:
            return "Your reply was cut off at the output limit. Reply again, more briefly."
        return "Your reply was empty. Call a tool, or give your answer."

    def after_call(self, call: ToolCall, result: ToolFinished) -> str | None:
        self._refusals = self._refusals + 1 if result.outcome in ("refused", "denied") else 0
        if self._refusals >= MAX_REFUSALS:
            raise Stuck(f"{MAX_REFUSALS} calls in a row were refused. The last: {result.text}")
        act = hash((call.name, call.arguments))
        if result.change and result.outcome == "ok" and act not in self._changes:
            # Something new was done, so running the tests again is no repeat.
            self._changes.add(act)
            self._repeats.clear()
        # A test runner says how long it took, which makes the same failure no other one.
        key = hash((act, result.text if result.outcome == "ok" else TIMING.sub("", result.text)))
        self._repeats[key] += 1
        if self._repeats[key] >= STOP_AT:
            raise Stuck(f"The model repeated {result.tool} {STOP_AT} times with the same result.")
        if self._repeats[key] == WARN_AT:
            return f"You keep repeating {call.name} with the same result. Do something else."
        return None
