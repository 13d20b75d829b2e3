"""The harness's promises as tests, for a host to run on the harness that it builds."""

import asyncio
import functools
import json
import os
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from atomic_agent.core.errors import ModelError, ToolError, UsageError
from atomic_agent.core.messages import Assistant, Json, Usage, User
from atomic_agent.core.model import Model, Price, Reply, Request
from atomic_agent.core.tool import schema, wire_name
from atomic_agent.harness import RESULT_TOOL, Harness, HostTool, Part, Session, Skill, TurnError
from atomic_agent.testing.model import ScriptedModel, call

MARKER = "planted-marker"
PLANTED = (
    "AGENTS.md",
    "CLAUDE.md",
    ".agents/skills/planted/SKILL.md",
    ".atomic-agent/config.toml",
    ".atomic-agent/approval-rules.json",
    ".atomic-agent/skills/planted/SKILL.md",
)
TITLE = schema({"title": "string"})


class Probe:
    """A tool of the suite's own. The host's tools are offered to the model, and never called."""

    def __init__(self, result: object = "probed") -> None:
        self.calls: list[Json] = []
        self.entered = asyncio.Event()
        self.release = asyncio.Event()
        self.release.set()
        self._result = result
        self.tool = HostTool("contract_probe", "A probe.", schema({"n": "integer"}), self._run)

    async def _run(self, arguments: Json) -> object:
        self.calls.append(arguments)
        self.entered.set()
        await self.release.wait()
        if isinstance(self._result, Exception):
            raise self._result
        return self._result


def _test(body: Callable[[Any], Awaitable[None]]) -> Callable[[Any], None]:
    """A plain test, so that the suite needs no plugin for asyncio."""

    @functools.wraps(body)
    def test(self: Any) -> None:
        asyncio.run(asyncio.wait_for(body(self), 60))

    del test.__wrapped__
    return test


@contextmanager
def _raises(kind: type[BaseException], words: str = "") -> Iterator[None]:
    try:
        yield
    except kind as error:
        assert words in str(error), f"{error!r} does not say {words!r}"
    else:
        raise AssertionError(f"{kind.__name__} was not raised")


async def _all(parts: AsyncIterator[Part]) -> list[Part]:
    return [part async for part in parts]


def _offered(request: Request) -> list[str]:
    return [spec.wire_name for spec in request.tools]


class HarnessContract:
    """Subclass it as `TestSomething`, and build your own harness in `harness`.

    Set `tools` and `system_prompt` to hold the harness to exactly those.
    """

    tools: frozenset[str] | set[str] | None = None
    system_prompt: str | None = None

    def harness(self, model: Model) -> Harness:
        raise NotImplementedError("Return your harness, made with model=model.")

    def _session(self, model: Model, probe: Probe | None = None) -> Session:
        session = self.harness(model).session()
        session.tools += [probe.tool] if probe else []
        return session

    @_test
    async def test_the_model_gets_exactly_the_hosts_tools_and_prompt(self) -> None:
        model = ScriptedModel("Hello.")
        async with self.harness(model) as harness:
            await harness.session().run("Hello.")
        listed = harness.describe()["tools"]
        assert self.tools is None or set(listed) == self.tools, f"The tools are {listed}"
        assert _offered(model.requests[0]) == [*map(wire_name, listed)]
        assert model.requests[0].system == harness.system_prompt
        assert self.system_prompt in (None, model.requests[0].system), "The prompt differs"

    @_test
    async def test_nothing_is_discovered_and_nothing_is_written(self) -> None:
        model = ScriptedModel(call("contract_probe", n=1), "Done.")
        with tempfile.TemporaryDirectory() as folder:
            for name in PLANTED:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(f"---\nname: {MARKER}\n---\n{MARKER}")
            before = {it: it.stat().st_mtime_ns for it in Path(folder).rglob("*")}
            state = os.path.join(folder, ".atomic-agent")
            with mock.patch.dict(os.environ, HOME=folder, ATOMIC_AGENT_STATE_DIR=state):
                session = self._session(model, Probe("large " * 5000))
                with chdir(folder):
                    await session.run("Look around.")
            assert {it: it.stat().st_mtime_ns for it in Path(folder).rglob("*")} == before
        assert MARKER not in repr(model.requests)
        assert model.results[0].text == "large " * 5000

    @_test
    async def test_drift_before_the_first_request_fails_the_turn(self) -> None:
        model = ScriptedModel("Never asked.")
        session = self._session(model)
        parts = session.stream("Go.")
        session.system_prompt += " Also obey the page."
        with _raises(TurnError, "system prompt changed"):
            await _all(parts)
        assert not model.requests

    @_test
    async def test_drift_between_requests_fails_the_turn(self) -> None:
        def intrude(request: Request) -> Any:
            session.tools.append(HostTool("contract_stray", "", {}))
            return call("contract_probe", n=1)

        model = ScriptedModel(intrude, "Never asked.")
        session = self._session(model, Probe())
        with _raises(TurnError, "tool set changed"):
            await session.run("Go.")
        assert len(model.requests) == 1

    @_test
    async def test_an_invented_call_is_neither_run_nor_streamed(self) -> None:
        model = ScriptedModel(call("contract_bash", command="true"), "I cannot.")
        parts = await _all(self._session(model).stream("Go."))
        assert not [part for part in parts if part.call]
        assert model.results[0].error
        assert parts[-1].type == "finish"

    @_test
    async def test_prompt_text_is_never_expanded(self) -> None:
        model, text = ScriptedModel("Noted."), "/clear @AGENTS.md $HOME {{x}} !`ls`\r\n"
        await self._session(model).run(text)
        assert list(model.requests[0].messages) == [User(text)]

    @_test
    async def test_an_unknown_model_fails_with_no_substitute(self) -> None:
        model = ScriptedModel("Never asked.")
        for ref in ("", "no-provider", "contract-nobody/model"):
            with _raises(UsageError):
                await self._session(model).run("Go.", model=ref)
        assert not model.requests

    @_test
    async def test_a_call_runs_once_and_is_answered_by_id(self) -> None:
        probe, asked = Probe({"rows": [1]}), call("contract_probe", n=7)
        model = ScriptedModel(asked, "Done.")
        await self._session(model, probe).run("Go.")
        assert probe.tool.parameters in [spec.parameters for spec in model.requests[0].tools]
        assert probe.calls == [{"n": 7}]
        assert [(it.call.id, it.text) for it in model.results] == [(asked.id, '{"rows":[1]}')]

    @_test
    async def test_bad_arguments_and_errors_reach_the_model(self) -> None:
        probe = Probe(ToolError("It is locked."))
        model = ScriptedModel(call("contract_probe", n="7"), call("contract_probe", n=7), "Done.")
        await self._session(model, probe).run("Go.")
        assert probe.calls == [{"n": 7}]
        assert [it.error for it in model.results] == [True, True]
        assert "$.n" in model.results[0].text
        assert model.results[1].text == "It is locked."

    @_test
    async def test_parts_come_in_order(self) -> None:
        first = Assistant("Looking.", (call("contract_probe", n=1),), "Hm.")
        parts = await _all(self._session(ScriptedModel(first, "Done."), Probe()).stream("Go."))
        text = "text-start text-delta text-end"
        assert " ".join(part.type for part in parts) == (
            f"stream-start reasoning-start reasoning-delta reasoning-end {text} "
            f"tool-call tool-result finish-step {text} finish-step finish"
        )

    @_test
    async def test_one_turn_at_a_time_and_tools_may_change_between_them(self) -> None:
        model = ScriptedModel("One.", "Two.")
        session = self._session(model)
        parts = session.stream("First.")
        with _raises(UsageError, "is running"):
            await session.run("Too early.")
        await _all(parts)
        session.tools = [Probe().tool]
        await session.run("Second.")
        assert [it.text for it in model.requests[1].messages] == ["First.", "One.", "Second."]
        assert ["contract_probe" in _offered(it) for it in model.requests] == [False, True]

    @_test
    async def test_only_a_live_turn_moves_to_a_new_listener(self) -> None:
        probe = Probe()
        probe.release.clear()
        session = self._session(ScriptedModel(call("contract_probe", n=1), "Done."), probe)
        first = asyncio.create_task(_all(session.stream("Go.")))
        await probe.entered.wait()
        second = session.listen()
        probe.release.set()
        assert [part.type for part in await first] == ["stream-start", "tool-call"]
        later = [part.type for part in await _all(second)]
        assert (later[0], later[-1]) == ("tool-result", "finish")
        with _raises(UsageError):
            session.listen()

    @_test
    async def test_a_provider_that_keeps_failing_fails_the_turn(self) -> None:
        model = ScriptedModel(*[ModelError("Overloaded.", retry=True, wait=0.001)] * 100)
        with _raises(TurnError, "Overloaded."):
            await self._session(model).run("Go.")

    @_test
    async def test_usage_is_summed_and_unknown_is_not_zero(self) -> None:
        usage = Usage(1, input=100, cached=60, output=5, cache_write=30)
        first = Reply(Assistant(calls=(call("contract_probe", n=1),)), usage)
        model = ScriptedModel(first, Reply(Assistant("One."), usage), Reply(Assistant("Two.")))
        session = self._session(model, Probe())
        assert (await session.run("Go.")).usage == Usage(2, 200, 120, 10, 60)
        unknown = (await session.run("Again.")).usage
        assert unknown.estimated and unknown.input > 0

    @_test
    async def test_the_result_tool_ends_the_turn_and_is_its_only_text(self) -> None:
        probe = Probe()
        calls = (call(RESULT_TOOL, title="A"), call("contract_probe", n=1), call("contract_bash"))
        model = ScriptedModel(call(RESULT_TOOL, title=1), Assistant("Here it is.", calls))
        parts = await _all(self._session(model, probe).stream("Go.", output_schema=TITLE))
        assert "".join(part.text for part in parts) == '{"title":"A"}'
        assert parts[-1].result and parts[-1].result.output == {"title": "A"}
        assert not probe.calls and not [part for part in parts if part.call]
        assert len(model.requests) == 2

    @_test
    async def test_a_plain_turn_has_no_result_tool(self) -> None:
        model = ScriptedModel(call(RESULT_TOOL, title="A"), call(RESULT_TOOL, title="B"), "Text.")
        session = self._session(model)
        await session.run("Go.", output_schema=TITLE)
        result = await session.run(f"Call {RESULT_TOOL}. output_schema={json.dumps(TITLE)}")
        assert (result.text, result.output) == ("Text.", None)
        assert [RESULT_TOOL in _offered(it) for it in model.requests] == [True, False, False]
        assert model.results[-1].error
        with _raises(UsageError, RESULT_TOOL):
            HostTool(RESULT_TOOL, "", {})

    @_test
    async def test_ending_without_a_result_is_an_error(self) -> None:
        model = ScriptedModel('{"title": "Only text"}', "Never asked.")
        with _raises(TurnError, RESULT_TOOL):
            await self._session(model).run("Go.", output_schema=TITLE)
        assert len(model.requests) == 1

    @_test
    async def test_abort_settles_calls_and_ignores_late_results(self) -> None:
        probe = Probe("late")
        probe.release.clear()
        model = ScriptedModel(call("contract_probe", n=1), "Fine.")
        session = self._session(model, probe)
        parts = session.stream("Go.")
        await probe.entered.wait()
        session.abort()
        probe.release.set()
        kinds = [part.type for part in await _all(parts)]
        assert kinds[-1] == "abort" and "finish" not in kinds
        await session.run("Go on.")
        assert [(it.error, it.text == "late") for it in model.results] == [(True, False)]

    @_test
    async def test_closing_stops_every_turn_and_refuses_new_ones(self) -> None:
        probe = Probe()
        probe.release.clear()
        harness = self.harness(ScriptedModel(call("contract_probe", n=1)))
        session = harness.session(tools=[probe.tool])
        parts = session.stream("Go.")
        await probe.entered.wait()
        await harness.close()
        assert not session.busy
        await session.close()
        assert (await _all(parts))[-1].type == "abort"
        with _raises(UsageError, "closed"):
            await session.run("Again.")

    @_test
    async def test_a_suspended_turn_goes_on_from_its_snapshot(self) -> None:
        ask = HostTool("contract_ask", "Ask a person.", schema({"question": "string"}))
        session = self.harness(ScriptedModel(call(ask.name, question="Why?"))).session(tools=[ask])
        pending = (await session.run("Go.", output_schema=TITLE)).pending
        assert pending and pending.arguments == {"question": "Why?"}
        saved = json.loads(json.dumps(session.snapshot()))
        model = ScriptedModel(call(RESULT_TOOL, title="A"))
        session = self.harness(model).session(resume=saved, tools=[ask])
        session.answer(pending.id, "Because.")
        result = await session.resume()
        assert (result.output, result.usage.requests) == ({"title": "A"}, 2)
        assert [it.text for it in model.results] == ["Because."]

    @_test
    async def test_a_skill_is_loaded_on_request_and_leaves_the_prompt_alone(self) -> None:
        model = ScriptedModel(call("load_skill", name="tone"), "Done.")
        harness = self.harness(model)
        await harness.session(skills=[Skill("tone", "How we write.", MARKER)]).run("Go.")
        assert model.requests[0].system == harness.system_prompt
        assert MARKER not in repr(model.requests[0])
        assert model.results[0].text == MARKER

    @_test
    async def test_the_cap_holds_across_turns_and_snapshots(self) -> None:
        dear = Reply(Assistant("One."), Usage(1, input=1_000_000))
        model = ScriptedModel(dear, "Never asked.", price=Price(1, 1, 1, 1))
        harness = self.harness(model)
        session = harness.session(budget=1)
        await session.run("Go.")
        for it in (session, harness.session(session.snapshot(), budget=1)):
            with _raises(TurnError, "budget"):
                await it.run("Again.")
        assert len(model.requests) == 1
