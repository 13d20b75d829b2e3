"""The full agent: the place that assembles a conversation, and each of its turns."""

from atomic_agent.agent.conversation import PROMPT_LIMIT, Agent

__all__ = ["PROMPT_LIMIT", "Agent"]
