"""Run links. Each hands out one approved plan and takes its verdicts, for the user who made it."""

import time

from msgspec.structs import replace

from atomic_agent.commands.wording import counted
from atomic_agent.core.events import PASSED, Notice
from atomic_agent.hosted.document import Run
from atomic_agent.hosted.handoff import FORMAT, PlanFile, Progress
from atomic_agent.hosted.service import Service, Visitor
from atomic_agent.hosted.store import ROOM
from atomic_agent.web.guards import Problem, hashed, new_secret

LIFETIME = 7 * 86400
PREFIX = "/plans/"
CHANGED = "The plan has changed since this link was made. Approve it, and take a new link."


def new_link(visitor: Visitor, id: str) -> str:
    store, secret, now = visitor.service.store, new_secret(), time.time()
    if not (document := store.document(id)).approved:
        raise Problem(409, "Only approved tasks can run. Approve them first.")
    store.sql("DELETE FROM run_links WHERE expires < ?", now)
    store.sql(
        "INSERT INTO run_links VALUES (?, ?, ?, ?, ?, ?)",
        *(hashed(secret), id, visitor.sign_in, *document.revisions, now + LIFETIME),
    )
    return visitor.service.origin + PREFIX + secret


async def hand_out(service: Service, secret: str) -> PlanFile:
    visitor, id, revisions = _follow(service, secret)
    repository = await visitor.may_edit(id)
    if (document := service.store.document(id)).revisions != revisions:
        raise Problem(409, CHANGED)
    title, link = service.store.heading(id).title, service.origin + PREFIX + secret
    return PlanFile(FORMAT, title, repository.name, document.source, document.tasks, link)


async def record(service: Service, secret: str, progress: Progress) -> None:
    visitor, id, revisions = _follow(service, secret)
    await visitor.may_edit(id)
    login = visitor.user.login
    with service.store.editing(id) as document:
        run = document.run
        if not run or run.progress.run != progress.run:
            if document.revisions != revisions:
                raise Problem(409, CHANGED)
            if run and run.live:
                raise Problem(409, f"A run by {run.by} is under way. Wait for it to end.")
            service.store.log(id, ROOM, Notice(f"Run started by {login}."))
        elif run.progress.status != "running":
            return  # a late report must not open it again
        verdicts = progress.verdicts
        known = {it.id: verdicts[it.id] for it in document.tasks if it.id in verdicts}
        document.run = Run(login, replace(progress, verdicts=known), time.time())
        if progress.status != "running":
            passed = sum(it.status in PASSED for it in known.values())
            total = counted(len(document.tasks), "task")
            service.store.log(id, ROOM, Notice(f"Run ended: {passed} of {total} passed."))


def _follow(service: Service, secret: str) -> tuple[Visitor, str, tuple[int, int]]:
    for id, sign_in, revision, graph_revision in service.store.sql(
        "SELECT document, sign_in, revision, graph_revision FROM run_links"
        " WHERE id = ? AND expires > ?",
        *(hashed(secret), time.time()),
    ):
        return Visitor(service, sign_in), id, (revision, graph_revision)
    raise Problem(404, "This link is unknown, or has expired. Take a new one from the Tasks tab.")
