"""A turn that waits for a person, for as long as it takes. The model is scripted."""

import asyncio

from atomic_agent import Harness, Suspend, tool
from atomic_agent.testing import ScriptedModel, call


@tool
def ask(question: str) -> str:
    """Ask the user, and wait for the answer."""
    raise Suspend


async def main() -> None:
    model = ScriptedModel(
        call("ask", question="Which database?"),
        lambda request: f"Then we use {request.messages[-1].text}.",
    )
    harness = Harness(model=model, tools=[ask])
    async with harness.session() as session:
        waiting = (await session.run("Plan the storage.")).pending
        saved = session.snapshot()  # store it anywhere; this process may end
    print(waiting.arguments["question"])

    async with harness.session(resume=saved) as session:
        session.answer(waiting.id, "PostgreSQL")
        print((await session.resume()).text)


asyncio.run(main())
