"""One open conversation, as an interactive front end holds it."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import closing
from contextvars import copy_context
from typing import Any

from atomic_agent.agent import Agent
from atomic_agent.agent.conversation import PROMPT_LIMIT
from atomic_agent.commands import registry
from atomic_agent.commands.chat import OWN_COMMAND, Call, Chat, Entry, Note, printed
from atomic_agent.commands.completion import Files
from atomic_agent.commands.results import Result, Row
from atomic_agent.commands.status import Status, Tally
from atomic_agent.core import events as on
from atomic_agent.core.errors import AgentError, UsageError
from atomic_agent.core.messages import Image
from atomic_agent.core.tool import Intent
from atomic_agent.gate.policy import decide
from atomic_agent.store.sessions import Sessions
from atomic_agent.workspace import process, ripgrep

OWN_TIMEOUT = 3600.0
FOLLOW = 0.2  # seconds between two looks at a command's output
BUSY = "A turn or a command is running. Wait for it, or stop it first."
UNFINISHED = "This turn has no end: it was interrupted, or it is running somewhere else."


class Live:
    """`changed` is called after every change, with the indexes of the chat entries it touched.

    `settings` are the keyword arguments of `Agent`.
    """

    def __init__(self, changed: Callable[[list[int]], None], **settings: Any) -> None:
        self.agent = Agent(approve=self._approve, **settings)
        self.chat = Chat()
        self.card: on.ApprovalRequested | None = None  # waiting for `answer`
        self.progress: on.Progress | None = None  # of a download that is under way
        self.unsent: list[str] = []  # steering that a turn ended before: offer it again
        self._tally = Tally()
        self._changed, self._settings = changed, settings
        self._answer: asyncio.Future[on.Answer] | None = None
        self._job: asyncio.Task[object] | None = None
        for event in self.agent.log.events:
            self._fold(event)
        if self.agent.unfinished:
            self.chat.take(on.TurnFinished("aborted", reason=UNFINISHED, cost_usd=None))
        self.agent.log.subscribe(lambda event: changed(self._fold(event)))

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def behind(self) -> bool:
        """Whether another process has added to it. Only its `successor` can go on."""
        agent = self.agent
        return not self.busy and len(agent.log.events) != agent.sessions.length(agent.session)

    @property
    def status(self) -> Status:
        return self._tally.status(self.agent)

    def send(self, text: str, images: Sequence[Image] = ()) -> None:
        """Start a turn, or steer the one that is running."""
        if len(text) > PROMPT_LIMIT:
            raise UsageError(f"A message can have {PROMPT_LIMIT:,} characters. Use a file.")
        if self._job and images:
            raise AgentError("Images cannot join a running turn. Send them when it ends.")
        if self._job:
            self.agent.steer(text)
            self._changed([])
        else:
            self._start(self.agent.run(text, images))

    def shell(self, line: str) -> bool:
        """Run `!COMMAND` unconfined, or `!!COMMAND` unseen by the model. False if it is neither."""
        if not (line.startswith("!") and line.lstrip("! ")):
            return False
        if self._job:
            raise AgentError(BUSY)
        self._start(self._shell(line[1:].removeprefix("!").strip(), not line.startswith("!!")))
        return True

    async def command(self, line: str) -> Result:
        """Execute a slash command. During a slow one this is `busy`, and `stop` ends it."""
        name, _ = registry.parse(line) or ("", "")
        if self._job and not self.agent.busy:  # the commands themselves know only of turns
            if name == "abort":
                self.stop()
                return Result("Stopping the command.")
            if name in registry.ALTERING:
                raise AgentError(BUSY)
        if name not in registry.SLOW:
            try:
                return await registry.execute(self.agent, line)
            finally:
                self.progress = self.progress if self._job else None
        if self._job:
            raise AgentError(BUSY)
        result = Result()

        async def execute() -> None:
            nonlocal result
            result = await registry.execute(self.agent, line)

        await asyncio.wait([self._start(execute())])
        return result

    def answer(self, card: str, answer: on.Answer) -> None:
        """Answer the waiting card, if that is still the one with this id."""
        if self.card and self.card.id == card and self._answer and not self._answer.done():
            self._answer.set_result(answer)

    def stop(self) -> None:
        if self._job and not self._job.cancelling():
            self._job.cancel()

    def show(self, entry: Entry) -> None:
        """Add an entry that is not stored, and that the model does not see."""
        self._changed([self.chat.add(entry)])

    def fail(self, error: BaseException) -> None:
        known = isinstance(error, AgentError | OSError)
        words = str(error) if known else f"It failed: {error!r}"
        self.show(Note(self.agent.log.withheld(words), "error"))

    def diff(self, change: str) -> str:
        """That of a change set, or nothing if it is no longer stored."""
        history = self.agent.folder.history
        try:
            return self.agent.log.withheld(history.diff(history.get(change)))
        except (AgentError, OSError):
            return ""

    def requests(self) -> list[str]:
        """What the user has asked in this folder, oldest first."""
        with closing(Sessions(self.agent.state)) as store:
            return list(store.requests(self.agent.root))

    async def files(self) -> Files:
        """The workspace's, without those that are ignored or that a rule hides."""
        root = self.agent.root
        search = decide("solo", self.agent.policy(), "fs.search", Intent("read", paths=(root,)))
        try:
            return await asyncio.to_thread(Files, await ripgrep.files(root, search.grant.hidden))
        except (AgentError, OSError):
            return Files([])

    async def skills(self) -> list[Row]:
        """The usable ones, as commands."""
        from atomic_agent.knowledge.trust import all_skills

        try:
            found = await asyncio.to_thread(all_skills, self.agent.state, self.agent.root)
        except (AgentError, OSError):
            return []
        return [Row((f"/{it.id}", it.description), f"/{it.id}") for it in found if not it.problem]

    def successor(self, session: str) -> "Live":
        """A conversation opened anew, with the same models. A mode lasts for only one."""
        status = self.status
        mode = status.mode if session == self.agent.session else "default"
        changes = {"session": session, "model": status.model, "workers": status.workers}
        return Live(self._changed, **self._settings | changes | {"mode": mode})

    async def close(self) -> None:
        if self._job:
            self.stop()
            await asyncio.wait([self._job])
        await self.agent.close()

    def _start(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        def ended(job: asyncio.Task[object]) -> None:
            self._job = self.progress = None
            self.chat.activity = ""
            self.unsent += self.agent.steering
            self.agent.steering.clear()
            if error := not job.cancelled() and job.exception():
                self.fail(error)
            self._changed([])

        context = copy_context()
        context.run(process.watcher.set, lambda output: self._follow(self.chat.running, output))
        self._job = asyncio.create_task(work, context=context)
        self._job.add_done_callback(ended)
        self._changed([])
        return self._job

    async def _shell(self, command: str, shared: bool) -> None:
        withheld = self.agent.log.withheld  # it is shown as it will be once it is stored
        running = await self.agent.folder.start(process.shell(command))
        call = Call("!", withheld(command))
        index = self.chat.add(call)
        self._changed([index])
        self._follow(index, running.capture)
        ending = "[Stopped]"
        try:
            code = (await running.finish(OWN_TIMEOUT)).code
            ending = "[Timed out]" if code is None else f"[Exit code {code}]" if code else ""
        finally:
            call.outcome = "error" if ending else "ok"
            call.output = f"{withheld(printed(running.capture.text()))}\n{ending}".strip("\n")
            self._changed([index])
            if shared:
                self.agent.log.append(on.MessageAdded(f"{OWN_COMMAND}{command}\n\n{call.output}"))

    def _follow(self, index: int | None, output: process.Capture) -> None:
        """If that entry is a command, show its output as it comes."""
        if index is None or not isinstance(call := self.chat.entries[index], Call):
            return

        def look(shown: str) -> None:
            if call.outcome is None and call.tool in ("!", "shell.run"):
                if (text := output.text()) != shown:
                    call.output = self.agent.log.withheld(printed(text))
                    self._changed([index])
                later(FOLLOW, look, text)

        later = asyncio.get_running_loop().call_later
        later(FOLLOW, look, "")

    def _fold(self, event: on.Event) -> list[int]:
        self._tally.take(event)
        if isinstance(event, on.Progress):
            self.progress = event if event.done < event.total else None
        if self._job and isinstance(event, on.MessageAdded) and event.text.startswith(OWN_COMMAND):
            return []  # it has been in the chat since it started
        return self.chat.take(event, time.monotonic())

    async def _approve(self, card: on.ApprovalRequested) -> on.Answer:
        logged = (it for it in reversed(self.agent.log.events) if isinstance(it, type(card)))
        self.card = next(logged)  # the log's copy has no keys in it
        self._answer = asyncio.get_running_loop().create_future()
        self._changed([])
        try:
            return await self._answer
        finally:
            self.card = None
            self._changed([])
