"""Atomic Agent: a cloud model plans, and local models write."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from atomic_agent.agent import Agent as Agent
    from atomic_agent.core.persona import DEFAULT_SYSTEM_PERSONA as DEFAULT_SYSTEM_PERSONA

# Loaded on first use, so that the command pays for none of them.
_PUBLIC = {"Agent": "agent", "DEFAULT_SYSTEM_PERSONA": "core.persona"}

__all__ = list(_PUBLIC)


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
