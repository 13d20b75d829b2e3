"""The first run."""

import asyncio

from atomic_agent.commands import welcome
from atomic_agent.desktop.desk import Desk


async def survey(desk: Desk) -> welcome.Survey:
    return await welcome.survey(desk.state)


async def save(desk: Desk, model: str, workers: list[str], keys: dict[str, str]) -> None:
    for provider, key in keys.items():
        await asyncio.to_thread(welcome.give_key, desk.state, provider, key)
    welcome.save(desk.state, model, workers)
    desk.reconfigure()
