"""A sealed agent with one tool, a structured answer and a snapshot.

Usage: python examples/harness.py BASE_URL MODEL    (a key, if needed, in API_KEY)
"""

import asyncio
import json
import os
import sys

from atomic_agent import Harness, HostTool, Provider

PLAN = "Release plan: freeze on Monday, test on Tuesday, ship on Friday."
SUMMARY = {
    "type": "object",
    "properties": {"ship_day": {"type": "string"}},
    "required": ["ship_day"],
}


def read_plan(arguments: dict) -> str:
    return PLAN


async def main(url: str, name: str) -> None:
    provider = Provider(kind="openai-compatible", base_url=url, api_key=os.getenv("API_KEY"))
    harness = Harness(
        model=f"lab/{name}",
        providers={"lab": provider},
        system_prompt="You answer questions about one plan. Read it first.",
        tools=[HostTool("read_plan", "Read the plan.", {"type": "object"}, run=read_plan)],
    )
    async with harness.session() as session:
        result = await session.run("Which day do we ship?", output_schema=SUMMARY)
        saved = json.dumps(session.snapshot())
    print(result.output)

    async with harness.session(resume=json.loads(saved)) as session:
        async for part in session.stream("And which day do we test?"):
            if part.type == "text-delta":
                print(part.text, end="", flush=True)
    print()


asyncio.run(main(*sys.argv[1:]))
