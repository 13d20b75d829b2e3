"""A conversation with the full agent: what lasts from one turn to the next."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self, get_args

from atomic_agent.agent.turn import Turn
from atomic_agent.core.errors import Busy, UsageError
from atomic_agent.core.events import Mode, ModeChanged, Notice, Role, TurnFinished, TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Image
from atomic_agent.core.model import Model
from atomic_agent.core.persona import DEFAULT_SYSTEM_PERSONA
from atomic_agent.core.text import PROMPT_LIMIT as PROMPT_LIMIT
from atomic_agent.core.text import request_text
from atomic_agent.core.tool import Tool
from atomic_agent.fusion.tool import Delegate
from atomic_agent.gate.approvals import Approvals, Approver
from atomic_agent.gate.dispatch import Toolbox
from atomic_agent.gate.policy import Policy
from atomic_agent.loop.steps import MAX_STEPS
from atomic_agent.loop.turn import conclude
from atomic_agent.loop.window import ContextUse, context_use
from atomic_agent.models import registry
from atomic_agent.models.pool import Pool
from atomic_agent.store.approval_rules import RuleFiles
from atomic_agent.store.config import McpServer, NamedCheck, load_config
from atomic_agent.store.files import sole
from atomic_agent.store.sessions import Sessions, new_id
from atomic_agent.store.state import state_folder
from atomic_agent.tools.files import Edit, Read, Search, Write
from atomic_agent.tools.knowledge import Knowledge
from atomic_agent.tools.schedule import ScheduleTask
from atomic_agent.tools.shell import Shell, process_tools
from atomic_agent.workspace.folder import Folder, existing_folder, repair

if TYPE_CHECKING:
    from atomic_agent.fusion.roles import Executor, Orchestrator


class Agent:
    """One conversation in one folder. Follow it with `agent.log.subscribe`.

    `workers=None` takes the configured ones, and `workers=[]` runs solo. Without `approve`,
    whatever needs an approval is denied. `session` names a conversation to go on with, or to start.
    `orchestrator` and `executor` are functions in place of the planning model and the workers.
    """

    def __init__(
        self,
        workspace: str | os.PathLike[str] = ".",
        *,
        model: str | Model | None = None,
        workers: Sequence[str] | None = None,
        orchestrator: "Orchestrator | None" = None,
        executor: "Executor | None" = None,
        mode: Mode = "default",
        session: str | None = None,
        budget: float | None = None,
        max_steps: int = MAX_STEPS,
        approve: Approver | None = None,
        state: str | os.PathLike[str] | None = None,
        checks: Mapping[str, NamedCheck] | None = None,
        mcp_servers: Mapping[str, McpServer] | None = None,
    ) -> None:
        if not (budget is None or budget >= 0) or max_steps < 1:
            raise UsageError("budget cannot be negative, and max_steps is at least 1.")
        self.root = existing_folder(os.fspath(workspace))
        self.state = os.path.realpath(state) if state else state_folder()
        self.config = load_config(self.state)
        self.session = session or new_id()
        self.budget = budget  # for each turn, in US dollars
        self.max_steps = max_steps
        self.checks = dict(checks or {})  # named checks beside the saved ones
        self._mode = _known(mode)
        self.notices = [Notice(text, "warning") for text in repair(self.state)]
        secrets = registry.secrets(self.config, self.state)
        self.sessions = Sessions(self.state)
        self.log = self.sessions.open(self.session, self.root, secrets)
        self.folder = Folder(self.root, self.state, self.log, self._environment)
        self.rules = RuleFiles(self.state, self.root)
        self.approvals = Approvals(self.log, approve, self.rules.add)
        self._home = os.path.realpath(os.path.expanduser("~"))
        self.worker_tools: list[Tool[Any]] = [Read(), Search(), Write(), Edit(), Shell()]
        self._delegate = Delegate(lambda: self._turn.shop())
        known = self.knowledge = Knowledge(
            self.state,
            self.root,
            self.log,
            lambda: self.config,
            lambda *call: self._turn.gate.authorize(*call),
            [ScheduleTask(self.state, self.settings)],
            mcp_servers,
        )
        known.unlisted.update(process_tools(self.folder))
        self.tools = Toolbox([*self.worker_tools, self._delegate, *known.listed], known.unlisted)
        self.system = f"{DEFAULT_SYSTEM_PERSONA}\n{known.prompt}"
        self.steering: list[str] = []  # what the model has not been sent yet
        self._running: asyncio.Task[TurnFinished] | None = None
        self.executor = executor
        try:
            if orchestrator:
                from atomic_agent.fusion.functions import Orchestrated

                model = Orchestrated(orchestrator, self.log, lambda: self._turn.shop())
            self._planning = bool(orchestrator or executor)  # also with no worker model
            self._open_models(model, [] if executor and workers is None else workers)
            if orchestrator and not (executor or self.pool.models):
                raise UsageError("An orchestrator cannot write. Pass an executor or workers too.")
        except BaseException:
            self.sessions.close()
            raise

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        if self._running:
            self.abort()
            await asyncio.wait([self._running])
        await self.folder.close()
        await self.knowledge.close()
        for model in (self.model, *self.pool.models):
            await model.close()
        self.sessions.close()

    @property
    def mode(self) -> Mode:
        return self._mode

    @mode.setter
    def mode(self, mode: Mode) -> None:
        """It holds from the next call on, also in mid-turn."""
        self._mode = _known(mode)
        self.log.append(ModeChanged(mode))

    @property
    def busy(self) -> bool:
        return self._running is not None

    @property
    def unfinished(self) -> bool:
        """Whether the latest turn has no end, as when its process was killed."""
        return self.log.unfinished

    async def use(self, model: str | None = None, workers: Sequence[str] | None = None) -> None:
        """Change models between turns, reading the configuration again. None keeps one."""
        self._require_idle()
        old = (self.model, *self.pool.models)
        self.config = load_config(self.state)
        kept = [it.info.ref for it in self.pool.models]
        self._open_models(model or self._main, kept if workers is None else workers)
        for it in old:
            if it is not self.model:
                await it.close()

    async def run(
        self, text: str, images: Sequence[Image] = (), expect: Sequence[str] = ()
    ) -> TurnFinished:
        """Run one turn. However it ends, the result's status says how.

        It is not `ok` unless tasks with the ids in `expect` are delegated.
        """
        text = request_text(text, bool(images))
        role: Role = "planner" if self.pool.models or self._planning else "solo"
        asked = TurnStarted(text, images=tuple(images), role=role, expect=tuple(expect))
        return await self._supervise(asked, False)

    async def resume(self) -> TurnFinished:
        """Go on with an `unfinished` turn from its last finished step."""
        if not self.unfinished:
            raise UsageError("There is no unfinished turn to go on with.")
        started = self.log.turn()[0]
        assert isinstance(started, TurnStarted)
        return await self._supervise(started, True)

    async def compact(self) -> bool:
        """Between turns, shorten the history now. Returns whether there was anything to gain."""
        self._require_idle()
        return await Turn(self, TurnStarted("")).loop.compact()

    def context(self) -> ContextUse:
        """How much of the model's window the conversation fills."""
        return context_use(self.log, self.model, self.system, self.tools.specs)

    def steer(self, text: str) -> None:
        """Add words of the user's, which the model gets with its next request."""
        self.steering.append(text)

    def abort(self) -> None:
        """Stop the turn, workers included. It ends as `aborted`."""
        if running := self._running:
            # Deferred, since a task that is cancelled before it starts could log no end.
            running.get_loop().call_soon(lambda: running.cancelling() or running.cancel())

    def stop_task(self, task: str) -> None:
        self._delegate.stop(task)

    def settings(self) -> dict[str, Any]:
        """The arguments that make another agent like this one."""
        return {
            "workspace": self.root,
            "model": self.model.info.ref,
            "workers": tuple(it.info.ref for it in self.pool.models),
            "mode": self._mode,
            "budget": self.budget,
            "max_steps": self.max_steps,
        }

    def policy(self) -> Policy:
        level, rules = self.config.approval_level, self.rules.current()
        return Policy(self._mode, level, rules, self.root, self._home, self.state)

    def _open_models(self, model: str | Model | None, workers: Sequence[str] | None) -> None:
        workers = [workers] if isinstance(workers, str) else workers
        main, others = model, (self.config.workers or ()) if workers is None else workers
        if isinstance(main, str | None):
            told = Log()  # nobody listens yet, so what was chosen is said when the turn starts
            main, others = registry.choose(self.config, main, workers, self.state, told)
            self.notices += [it for it in told.events if isinstance(it, Notice)]
        opened = [
            registry.open_model(it, self.config, self.state, self.log)
            if isinstance(it, str)
            else it
            for it in (main, *others)
        ]
        self._main, self.model, self.pool = main, opened[0], Pool(opened[1:])

    def _environment(self) -> dict[str, str]:
        keys = registry.key_variables(self.config)
        return {name: value for name, value in os.environ.items() if name not in keys}

    def _require_idle(self) -> None:
        if self._running:
            raise UsageError("A turn is running. Wait for it, or stop it first.")

    async def _supervise(self, asked: TurnStarted, resumed: bool) -> TurnFinished:
        self._require_idle()
        with ExitStack() as stack:
            try:
                stack.enter_context(sole(self.state, f"turn-{self.session.encode().hex()[:200]}"))
            except BlockingIOError:
                raise Busy(
                    f"Conversation {self.session} is in a turn elsewhere. "
                    "Wait for that, or start a new conversation."
                ) from None
            return await self._see_through(asked, resumed)

    async def _see_through(self, asked: TurnStarted, resumed: bool) -> TurnFinished:
        self._turn: Turn = Turn(self, asked)
        turn = conclude(self._turn.run(resumed), self.log, self.session, self.model)
        running = self._running = asyncio.create_task(turn)
        try:
            return await asyncio.shield(running)
        except asyncio.CancelledError:
            self.abort()
            await asyncio.wait([running])
            raise
        finally:
            self._running = None


def _known(mode: Mode) -> Mode:
    if mode not in get_args(Mode):
        raise UsageError(f"There is no mode {mode!r}. Use {', '.join(get_args(Mode))}.")
    return mode
