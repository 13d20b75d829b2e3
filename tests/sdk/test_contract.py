"""The contract suite, on a bare harness and on one as a host would build it."""

import pytest

from atomic_agent.harness import Harness, Skill, tool
from atomic_agent.testing import HarnessContract


@tool
def read_plan() -> str:
    """Read the plan."""
    raise AssertionError("the suite must leave the host's tools alone")


class TestBare(HarnessContract):
    tools = frozenset()
    system_prompt = "You are a helpful assistant."

    def harness(self, model):
        return Harness(model=model)


class TestHost(HarnessContract):
    tools = frozenset({"read_plan", "load_skill"})
    system_prompt = "You edit one plan."

    def harness(self, model):
        skills = [Skill("style", "Our style.", "Be brief.")]
        return Harness(
            model=model, system_prompt="You edit one plan.", tools=[read_plan], skills=skills
        )


def test_the_suite_notices_a_tool_that_the_host_did_not_expect():
    suite = TestHost()
    suite.tools = {"load_skill"}
    with pytest.raises(AssertionError, match="read_plan"):
        suite.test_the_model_gets_exactly_the_hosts_tools_and_prompt()
