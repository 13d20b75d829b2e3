"""The sealed agent: it has what its host hands it, and nothing else."""

from atomic_agent.core.errors import ToolError
from atomic_agent.harness.access import Provider
from atomic_agent.harness.host import Harness
from atomic_agent.harness.parts import Call, Part, Result, TurnError
from atomic_agent.harness.session import Session
from atomic_agent.harness.tools import RESULT_TOOL, HostTool, Skill, Suspend, tool
from atomic_agent.store.config import ModelSettings

__all__ = [
    "RESULT_TOOL",
    "Call",
    "Harness",
    "HostTool",
    "ModelSettings",
    "Part",
    "Provider",
    "Result",
    "Session",
    "Skill",
    "Suspend",
    "ToolError",
    "TurnError",
    "tool",
]
