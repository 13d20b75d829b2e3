"""For hosts' own tests: a scripted model, and the harness's contract."""

from atomic_agent.core.messages import Assistant
from atomic_agent.testing.contract import HarnessContract
from atomic_agent.testing.model import ScriptedModel, call

__all__ = ["Assistant", "HarnessContract", "ScriptedModel", "call"]
