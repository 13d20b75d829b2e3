"""Putting one server process together."""

import asyncio
import os
from collections.abc import Callable
from typing import NoReturn

from atomic_agent.core.errors import UsageError
from atomic_agent.hosted import settings
from atomic_agent.hosted.access import Accounts
from atomic_agent.hosted.app import local_application, team_application
from atomic_agent.hosted.jobs import Jobs
from atomic_agent.hosted.local import Folder, Owner
from atomic_agent.hosted.planner import PROMPT, Planner
from atomic_agent.hosted.queue import Queue
from atomic_agent.hosted.service import Service, Visitor
from atomic_agent.hosted.sign_in import SignIns
from atomic_agent.hosted.store import Store
from atomic_agent.hosted.tools import TOOLS
from atomic_agent.store.discreet import withholding
from atomic_agent.store.sql import shared_url
from atomic_agent.store.state import state_folder
from atomic_agent.web.door import Door
from atomic_agent.web.guards import hashed
from atomic_agent.web.server import Server, is_loopback

Ready = Callable[[str, list[str]], None]  # gets the address, and the lines of the diagnostic


async def serve(host: str, port: int, root: str | None, ready: Ready) -> NoReturn:
    """Until a signal ends the process. `root` is the folder of `--local`."""
    if root and not is_loopback(host):
        raise UsageError(f"--local has no sign-in, so it is refused on {host}. Use 127.0.0.1.")
    harness = await settings.checked_harness(host, bool(root), PROMPT, TOOLS)
    cap = settings.amount("DOCUMENT_BUDGET_USD")
    # A folder has storage of its own: DATABASE_URL, in a project's shell, is the project's.
    home = os.path.join(state_folder(), "hosted", hashed(ascii(root))[:16] if root else "team")
    shared = None if root else shared_url()
    if not (root or shared) and settings.variable("DATABASE_URL", ""):
        raise UsageError("DATABASE_URL has to start with postgresql://. Unset it to use SQLite.")
    origin = "" if root else settings.public_origin(host)
    if root:
        await (folder := Folder(root)).require_commit()
    else:
        github = settings.github_settings(origin)

    store = Store(shared or os.path.join(home, "plans.sqlite"))
    jobs = Jobs(store, settings.BUDGET if cap is None else cap)
    server, about = Server(host, port), harness.describe()
    url = origin or server.url
    accounts: Accounts = Owner(folder) if root else SignIns(store.sql, github, url)
    keys = settings.own_keys(about["auth"], about["model"])
    withheld = withholding(keys)
    service = Service(store, jobs, accounts, url, about["model"], withheld)
    if isinstance(accounts, SignIns):
        app = team_application(service, accounts)
    else:
        Visitor(service, "local").shelve(folder.id)
        app = local_application(service, door := Door(server))
        url = door.url

    address = shared or os.path.join(home, "queue.sqlite")
    planner = Planner(harness, jobs, accounts, keys)
    queue = Queue(address, os.path.join(home, "servers"), jobs, planner)
    await asyncio.to_thread(queue.launch)
    pulse = asyncio.create_task(store.pulse())
    ready(
        url,
        [
            f"Model: {about['model']} ({about['auth']}), up to ${jobs.cap:g} for each document",
            f"Storage: {'PostgreSQL' if shared else home}",
            f"Tools ({len(about['tools'])}): {', '.join(about['tools'])}",
            f"Result tool: {about['result_tool']}",
            f"Listening on {server.url}. Ctrl-C stops it.",
        ],
    )
    await server.run(app)
    pulse.cancel()
    try:
        queue.executor.leave()
    finally:
        os._exit(0)  # turns are dropped as in a crash, since ending them would be final
