"""For hosts' own tests: a scripted model, and the harness's contract."""

import sys

if "pytest" in sys.modules:  # so that a broken promise shows its values, like the host's own tests
    sys.modules["pytest"].register_assert_rewrite("atomic_agent.testing.contract")

from atomic_agent.core.messages import Assistant
from atomic_agent.testing.contract import HarnessContract
from atomic_agent.testing.model import ScriptedModel, call

__all__ = ["Assistant", "HarnessContract", "ScriptedModel", "call"]
