"""Running checks: by the host, each on a fresh view, and once for one tree."""

import asyncio
import contextlib
import os
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import dropwhile
from typing import Literal

import msgspec

from atomic_agent.core.errors import Refusal, ToolError
from atomic_agent.core.events import CheckFinished, CheckResult
from atomic_agent.core.log import Log
from atomic_agent.core.text import line, tail
from atomic_agent.core.tool import Intent
from atomic_agent.fusion.together import together
from atomic_agent.gate.dispatch import Gate
from atomic_agent.store.config import NamedCheck
from atomic_agent.workspace import process
from atomic_agent.workspace.entries import Edits
from atomic_agent.workspace.folder import Folder
from atomic_agent.workspace.view import View

Stage = Literal["before", "after", "combined", "applied"]

READ_OUTPUT = 1 << 20
KEPT_OUTPUT = 3000
SHORT_OUTPUT = 1000
# Passing tests and libraries' stack frames, which would push a failure out of the output's end.
NOISE = re.compile(
    r"^(?:(?: *#.*\n)?[ \t]*ok \d+\b.*\n(?: +---\n(?: +\w+: .*\n){1,3} +\.\.\.\n)?"
    r"|[ \t]*(?:✓|✔|--- PASS:|=== RUN|ok +\t).*\n|PASS:? +\S+\n"
    r"|[ \t]+at .*(?:/node_modules/|node:internal).*\n"
    r"|.*(?::PASS|\.\.\. ok| PASSED +\[ *\d+%\])\n)",
    re.MULTILINE,
)
WALLED_IN = re.compile(
    "network is unreachable|name resolution|could not resolve host|connection refused"
    r"|read-only file system|ENETUNREACH|EAI_AGAIN|ECONNREFUSED|EROFS|\B\.env\b"
    r"|no such file.{0,200}\.(pem|key|p12)\b",
    re.IGNORECASE,
)
# `pytest | tail` succeeds whatever the tests do, and the host shortens the output anyway.
FILTERS = re.compile(r"(?<![|\\])(?:\|&? *(?:tail|head|cat|tee)(?: +[\w./+-]+)* *)+$")
BUILDS = re.compile(
    r"^(?:cd|export|source|\.) [^;&|]+$"
    r"|(?:^|&& *)(?:make|cmake|meson|ninja|cc|gcc|[gc]\+\+|clang|rustc|javac|tsc|\./configure"
    r"|npx tsc|\w+ (?:run )?(?:build|compile|package))(?![\w.-])(?! .*(?:--noEmit|\btest$|\blint$))"
)
SIMPLE = re.compile(r"[\w ./=+:$-]+")
CONFINED = ", while confined]"
CURE = (
    "Checks are confined: no network, variables or .env, and no writes outside the workspace. "
    "If that is the cause, the user can save a named check under [checks.NAME] in config.toml, "
    "with network = true and env, or open a file to checks with an allow rule for fs.read."
)
MISSING = re.compile(
    r"bash: (?:line 1: )?([\w.+-]+): command not found|No module named (pytest)$", re.M
)


def expand(check: str, named: Mapping[str, NamedCheck]) -> NamedCheck:
    """The command that a check stands for. `@name PATH...` is one that the user saved."""
    if not check.strip() or "\0" in check:
        raise ToolError(f"{check!r} is not a command.")
    if not check.startswith("@"):
        return NamedCheck(FILTERS.sub("", check))
    try:
        name, *paths = shlex.split(check)
    except ValueError as error:
        raise ToolError(f"{check}: {error}.") from None
    if name[1:] not in named:
        known = ", ".join(f"@{it}" for it in named) or "none"
        raise ToolError(f"There is no named check {name}. Saved: {known}.")
    # A named check may have the network, so a model adds nothing to it but paths.
    if any(it.startswith(("-", "@", "+")) or os.path.isabs(it) or ".." in it for it in paths):
        raise ToolError(f"{name} takes only paths in the workspace.")
    saved = named[name[1:]]
    return msgspec.structs.replace(saved, command=f"{saved.command} {shlex.join(paths)}".strip())


def chained(checks: Sequence[str]) -> tuple[str, ...]:
    """With a build or a `cd` and the checks after it as one, since those depend on it."""
    own = [it for it in checks if not it.startswith("@")]
    steps = list(dropwhile(lambda it: not BUILDS.search(it), own))
    if len(steps) < 2:
        return tuple(checks)
    parts = [FILTERS.sub("", it).strip() for it in steps]
    # A longer step keeps its folder and variables to itself, and may end in a comment or a heredoc.
    parts = [it if SIMPLE.fullmatch(it) else f"( {it}\n)" for it in parts]
    return (*(it for it in checks if it not in steps), " && ".join(parts))


def failures(results: Iterable[CheckResult], limit: int) -> str:
    """The end of what the failing checks printed, in about `limit` characters."""
    failed = [result for result in results if not result.passed][:3]
    return "\n".join(f"$ {it.command}\n{tail(it.output, limit // len(failed))}" for it in failed)


def cure(text: str) -> str:
    """What to do about the failures in this text, if confinement may be their cause."""
    return CURE if CONFINED in text else ""


class Checks:
    def __init__(
        self, folder: Folder, gate: Gate, log: Log, named: Mapping[str, NamedCheck], timeout: float
    ) -> None:
        self._folder = folder
        self._gate = gate
        self._log = log
        self._named = named
        self._timeout = timeout
        self._results: dict[object, CheckResult] = {}
        self._trees: dict[object, frozenset[object]] = {}
        self._running = defaultdict[object, asyncio.Lock](asyncio.Lock)
        self._network = asyncio.Lock()  # such checks share the user's databases
        # Hundreds at once would run out of memory or time, and that would count as failing.
        self._slots = asyncio.Semaphore(max(os.cpu_count() or 1, 4))

    async def run(
        self, checks: Iterable[str], edits: Edits, task: str | None, stage: Stage
    ) -> list[CheckResult]:
        tree = frozenset[object](edits.items())
        tree = self._trees.setdefault(tree, tree)  # so that keys compare by identity

        @cache
        def view() -> View:
            """The checks share it, and each gets a layer of its own on top."""
            opened = stack.enter_context(self._folder.view())
            opened.put(edits)
            return opened

        async def one(check: str) -> CheckResult:
            key = (check, tree)
            async with self._running[key]:
                if fresh := key not in self._results:
                    self._results[key] = await self._execute(check, view)
            if fresh or task:
                self._log.append(CheckFinished(task, stage, self._results[key]))
            return self._results[key]

        with contextlib.ExitStack() as stack:
            return await together(map(one, dict.fromkeys(checks)))

    def lacking(self, result: CheckResult) -> str | None:
        """The program that a check names itself, if it failed because there is none."""
        name = (found := MISSING.search(result.output)) and (found[1] or found[2])
        words = re.findall(r"[\w./+-]+", expand(result.command, self._named).command)
        return name if name in words else None

    async def _execute(self, check: str, view: Callable[[], View]) -> CheckResult:
        saved = expand(check, self._named)

        async def preview() -> str:
            return saved.command

        intent = Intent("command", line(check), command=saved.command)
        lack = await self._folder.unconfinable()
        if lack and not check.startswith("@"):
            raise Refusal(f"{lack} Use a named check, or none; the user saves them in config.toml.")
        if saved.network:
            wider = self._gate.decide("shell.run", msgspec.structs.replace(intent, reach="network"))
            if wider.verdict == "deny":
                raise Refusal(wider.reason)
        # By saving a check the user has approved it, confined or not.
        try:
            decision = await self._gate.authorize("shell.run", intent, preview, saved=bool(lack))
        except Refusal as refusal:
            raise type(refusal)(f"Its check `{line(check)}` may not run. {refusal}") from None
        grant = msgspec.structs.replace(decision.grant, network=saved.network, variables=saved.env)
        timeout = saved.timeout or self._timeout
        async with self._network if saved.network else contextlib.nullcontext(), self._slots:
            began = time.monotonic()
            ran = await view().trial(process.shell(saved.command), timeout, grant, READ_OUTPUT)
        seconds = round(time.monotonic() - began, 3)
        if ran.code == 0:
            return CheckResult(check, True, "", seconds)
        ending = f"[Timed out after {timeout:g} s" if ran.code is None else f"[Exit code {ran.code}"
        output = NOISE.sub("", ran.output) if len(ran.output) > SHORT_OUTPUT else ran.output
        ending += CONFINED if WALLED_IN.search(output) and not saved.network else "]"
        output = f"{tail(output.strip(), KEPT_OUTPUT)}\n{ending}".lstrip()
        return CheckResult(check, False, output, seconds)
