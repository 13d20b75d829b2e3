"""Atomic Agent: a cloud model plans, and local models write."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atomic_agent.agent import Agent as Agent
    from atomic_agent.core.errors import AgentError as AgentError
    from atomic_agent.core.errors import ToolError as ToolError
    from atomic_agent.core.errors import UsageError as UsageError
    from atomic_agent.core.events import Answer as Answer
    from atomic_agent.core.events import ApprovalRequested as ApprovalRequested
    from atomic_agent.core.messages import Image as Image
    from atomic_agent.core.persona import DEFAULT_SYSTEM_PERSONA as DEFAULT_SYSTEM_PERSONA
    from atomic_agent.fusion.plan import Task as Task
    from atomic_agent.fusion.roles import Assignment as Assignment
    from atomic_agent.fusion.roles import Brief as Brief
    from atomic_agent.fusion.roles import Desk as Desk
    from atomic_agent.fusion.roles import Executor as Executor
    from atomic_agent.fusion.roles import Orchestrator as Orchestrator
    from atomic_agent.fusion.roles import PlannerDesk as PlannerDesk
    from atomic_agent.fusion.roles import Report as Report
    from atomic_agent.harness import Harness as Harness
    from atomic_agent.harness import HostTool as HostTool
    from atomic_agent.harness import ModelSettings as ModelSettings
    from atomic_agent.harness import Provider as Provider
    from atomic_agent.harness import Session as Session
    from atomic_agent.harness import Skill as Skill
    from atomic_agent.harness import Suspend as Suspend
    from atomic_agent.harness import TurnError as TurnError
    from atomic_agent.harness import tool as tool

# Loaded on first use, so that the command pays for none of them.
_MODULES = {
    "agent": "Agent",
    "core.errors": "AgentError ToolError UsageError",
    "core.events": "Answer ApprovalRequested",
    "core.messages": "Image",
    "core.persona": "DEFAULT_SYSTEM_PERSONA",
    "fusion.plan": "Task",
    "fusion.roles": "Assignment Brief Desk Executor Orchestrator PlannerDesk Report",
    "harness": "Harness HostTool ModelSettings Provider Session Skill Suspend TurnError tool",
}
_PUBLIC = {name: module for module, names in _MODULES.items() for name in names.split()}

__all__ = list(_PUBLIC)


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
