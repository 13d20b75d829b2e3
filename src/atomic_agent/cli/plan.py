"""`atomic-agent run --plan`: carrying out an approved plan, and reporting its verdicts."""

import asyncio
import contextlib
import os
from typing import Any, Literal
from urllib.parse import urlsplit

import httpx2
import msgspec

from atomic_agent.cli.output import note
from atomic_agent.cli.run import exit_code, turn
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Event, Status
from atomic_agent.core.text import line
from atomic_agent.hosted.handoff import BEAT, PlanFile, Progress, Verdict, verdicts_in
from atomic_agent.models.presets import loopback
from atomic_agent.store.text import read_text

SIZE_LIMIT = 4 << 20
TIMEOUT = 20


async def carry_out(where: str, remark: str, settings: dict[str, Any], as_json: bool) -> int:
    linked = where.strip().lower().startswith(("http://", "https://"))
    if linked:
        plan = PlanFile.parse(await _exchange(where := where.strip()), "That link")
    else:
        plan = _read(where)
    reporter = _Reporter(plan, where if linked else plan.report)
    note(f'Running "{line(plan.title)}", a plan for {line(plan.repository)}.')
    if trouble := await reporter.send("running"):
        if linked:
            raise UsageError(trouble)
        note(f"Its verdicts will not reach the page. {trouble}")
        reporter.link = ""
    status: Status = "failed"
    reporting = asyncio.create_task(reporter.keep_up())
    try:
        request = "\n\n".join(filter(None, [plan.request(), remark]))
        result = await turn(request, settings, as_json, reporter.take, [it.id for it in plan.tasks])
        status = result.status
        return exit_code(result)
    finally:
        reporting.cancel()
        for pause in (0, 1, 3):
            await asyncio.sleep(pause)
            if not (trouble := await reporter.send(status)):
                break
        else:
            note(f"The verdicts did not reach the page. {trouble}")


class _Reporter:
    """Each report holds every verdict, so one that is lost is made up for by the next."""

    def __init__(self, plan: PlanFile, link: str) -> None:
        self.link = link
        self.verdicts: dict[str, Verdict] = {}
        self._tasks = [task.id for task in plan.tasks]
        self._run = os.urandom(8).hex()
        self._news = asyncio.Event()

    def take(self, event: Event) -> None:
        for id, verdict in verdicts_in(event):
            if id in self._tasks:
                self.verdicts[id] = verdict
                self._news.set()

    async def keep_up(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(BEAT):
                    await self._news.wait()
            self._news.clear()
            await self.send("running")

    async def send(self, status: Status | Literal["running"]) -> str:
        """What went wrong, if anything did."""
        try:
            if self.link:
                await _exchange(self.link, Progress(self._run, status, self.verdicts))
        except UsageError as error:
            return str(error)
        return ""


def _read(path: str) -> PlanFile:
    if (text := read_text(path, SIZE_LIMIT)) is None:
        raise UsageError(f"There is no file {path}. Give a plan's file, or its link.")
    return PlanFile.parse(text, path)


async def _exchange(link: str, progress: Progress | None = None) -> bytes:
    """The link is a secret, so no message quotes more than its host."""
    method, content = ("POST", msgspec.json.encode(progress)) if progress else ("GET", None)
    body = bytearray()
    try:
        host = urlsplit(link).hostname
        async with (
            httpx2.AsyncClient(timeout=TIMEOUT, trust_env=not loopback(link)) as client,
            client.stream(method, link, content=content) as reply,
        ):
            async for piece in reply.aiter_bytes():
                body += piece
                if len(body) > SIZE_LIMIT:
                    raise UsageError(f"{host} sent over {SIZE_LIMIT >> 20} MiB, which no plan is.")
    except (ValueError, httpx2.InvalidURL):
        raise UsageError("The plan's link is not a valid address. Copy it again.") from None
    except httpx2.HTTPError as error:
        raise UsageError(f"{host} cannot be reached: {str(error) or 'no answer'}.") from None
    if reply.status_code == 200:
        return bytes(body)
    try:
        raise UsageError(line(str(msgspec.json.decode(body)["error"]["message"]), 300))
    except (ValueError, LookupError, TypeError):
        raise UsageError(f"{host} answered {reply.status_code}. Copy the link again.") from None
