"""The full agent as a library, in the current folder, with your configured models.

Usage: python examples/agent.py REQUEST
"""

import asyncio
import sys

from atomic_agent import Agent, Answer, ApprovalRequested


async def approve(card: ApprovalRequested) -> Answer:
    """Allow changes to Markdown files, and nothing else."""
    intent = card.intent
    if intent.effect == "write" and all(path.endswith(".md") for path in intent.paths):
        return Answer("once")
    return Answer("reject", "Change only Markdown files.")


async def main(request: str) -> None:
    async with Agent(".", approve=approve, budget=0.50) as agent:
        result = await agent.run(request)
    print(result.status, result.files)
    print(result.text or result.reason)


asyncio.run(main(sys.argv[1]))
