"""What people can do. Each public coroutine is a route that the page posts to."""

import asyncio
import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from atomic_agent.commands.wording import ago
from atomic_agent.core.events import MessageAdded, Notice
from atomic_agent.core.messages import Json
from atomic_agent.core.text import inert, line, tail
from atomic_agent.hosted import runs
from atomic_agent.hosted.access import Repository
from atomic_agent.hosted.document import Approval
from atomic_agent.hosted.service import Visitor
from atomic_agent.hosted.store import ROOM, Heading
from atomic_agent.web.guards import Problem

MESSAGE_LIMIT = 20_000  # characters
CONTEXT_LIMIT = 50_000  # characters of the talk since the Planner's last turn
HISTORY_PAGE = 50

MENTION = re.compile(r"(?<![\w@/])@planner(?![\w/-])", re.IGNORECASE)
LINK = re.compile(r"#/d/([0-9a-f]{16})")

Id = Annotated[str, Meta(pattern=r"^[0-9a-z]{1,32}\Z")]
Words = Annotated[str, Meta(max_length=2000)]


class Revision(Struct):
    revision: int
    by: str
    when: str
    changes: list[tuple[str, str]]


async def home(visitor: Visitor) -> Json:
    service, user = visitor.service, visitor.user

    async def shelf(id: str) -> Json | None:
        try:
            repository = await service.accounts.open(visitor.sign_in, id, fresh=False)
        except Problem as error:
            if error.status != 404:
                raise
            return None
        documents = list(map(_listed, service.store.headings(id)))
        about = {"id": id, "name": repository.name, "writable": repository.writable}
        return about | {"documents": documents}

    rows = service.store.sql("SELECT repository FROM shelves WHERE account = ?", user.id)
    found = filter(None, await asyncio.gather(*(shelf(id) for (id,) in rows)))
    return {"login": user.login, "repositories": sorted(found, key=lambda it: it["name"].lower())}


async def add_repository(visitor: Visitor, name: Annotated[str, Meta(max_length=300)]) -> str:
    repository = await visitor.service.accounts.find(visitor.sign_in, name)
    visitor.shelve(repository.id)
    return repository.id


async def remove_repository(visitor: Visitor, repository: Id) -> None:
    """From this user's list. Its documents stay."""
    query = "DELETE FROM shelves WHERE account = ? AND repository = ?"
    visitor.service.store.sql(query, visitor.user.id, repository)


async def create(visitor: Visitor, repository: Id, title: Words) -> str:
    opened = await visitor.repository(repository, write=True)
    return visitor.service.store.create(opened.id, _title(title))


async def rename(visitor: Visitor, document: Id, title: Words) -> None:
    await visitor.may_edit(document)
    with (store := visitor.service.store).changing(document):
        store.sql("UPDATE documents SET title = ? WHERE id = ?", _title(title), document)


async def delete(visitor: Visitor, document: Id) -> None:
    await visitor.may_edit(document)
    visitor.service.store.delete(document)


async def write(
    visitor: Visitor, document: Id, block: Id, text: str, base: str = "", after: Id | None = None
) -> Json:
    """A stale edit is refused with what the block holds now, and who wrote that."""
    await visitor.may_edit(document)
    login = visitor.user.login
    with visitor.service.store.editing(document, login) as edited:
        if edited.write(block, after, base, text, login):
            return {"ok": True, "revision": edited.revision}
        now = edited.block(block)
        return {"ok": False, "source": now.source if now else "", "by": now and now.by}


async def history(visitor: Visitor, document: Id, before: int = 2**31 - 1) -> list[Revision]:
    await visitor.may_read(document)
    rows = visitor.service.store.sql(
        "SELECT revision, author, at, diff FROM document_history"
        f" WHERE document = ? AND revision < ? ORDER BY revision DESC LIMIT {HISTORY_PAGE}",
        *(document, min(max(before, 0), 2**31 - 1)),
    )
    return [Revision(it, by, ago(at), msgspec.json.decode(diff)) for it, by, at, diff in rows]


async def siblings(visitor: Visitor, document: Id) -> list[Json]:
    repository = await visitor.may_read(document)
    return [
        _listed(it) for it in visitor.service.store.headings(repository.id) if it.id != document
    ]


async def say(visitor: Visitor, document: Id, text: str) -> None:
    """A message to the team. One that names @planner also starts a turn."""
    if not 0 < len(text := inert(text).strip()) <= MESSAGE_LIMIT:
        raise Problem(400, f"A message needs between 1 and {MESSAGE_LIMIT:,} characters.")
    repository = await visitor.may_edit(document)
    store, login = visitor.service.store, visitor.user.login
    with store.changing(document):
        store.log(document, ROOM, MessageAdded(text, "user"), login)
        if linked := set(LINK.findall(text)):
            # Only its own repository's: this chat's readers may have no right to any other.
            linked &= {it.id for it in store.headings(repository.id)}
            with store.editing(document) as edited:
                edited.references = sorted({*edited.references, *linked})
        if MENTION.search(text):
            prompt = _prompt(visitor, document, repository)
            visitor.service.jobs.add(document, "turn", visitor.sign_in, login, prompt)


async def stop(visitor: Visitor, document: Id, job: Id) -> None:
    await visitor.may_edit(document)
    visitor.service.jobs.stop(document, job)


async def answer(
    visitor: Visitor,
    document: Id,
    question: Id,
    answers: Annotated[list[Words], Meta(max_length=13)],
) -> None:
    """No answers: the question is skipped."""
    await visitor.may_edit(document)
    with visitor.service.store.editing(document) as edited:
        card = edited.question(question)
        if card.status != "open":
            raise Problem(409, f"{card.by or 'The Planner'} has closed this question already.")
        card.answers, card.by = [it.strip() for it in answers if it.strip()], visitor.user.login
        card.status = "answered" if card.answers else "cancelled"
        if not any(it.job == card.job and it.status == "open" for it in edited.questions):
            visitor.service.jobs.wake(document, card.job)


async def approve(visitor: Visitor, document: Id, revisions: tuple[int, int]) -> None:
    await visitor.may_edit(document)
    store, login = visitor.service.store, visitor.user.login
    with store.editing(document) as edited:
        if not edited.tasks:
            raise Problem(400, "There are no tasks to approve. Ask @planner for them.")
        if edited.revisions != revisions:
            raise Problem(409, "The plan or its tasks have just changed. Look at them again.")
        edited.approval = Approval(login, revisions)
        store.log(document, ROOM, Notice(f"Tasks approved by {login}."))


async def run_link(visitor: Visitor, document: Id) -> str:
    await visitor.may_edit(document)
    return runs.new_link(visitor, document)


def _prompt(visitor: Visitor, document: str, repository: Repository) -> str:
    store = visitor.service.store
    since = store.events(document, ROOM, after=visitor.service.jobs.last_turn(document))
    *earlier, asked = [
        f"{author or '[service]'}: {event.text}"
        for _, author, event in since
        if isinstance(event, MessageAdded | Notice)
    ]
    about = f'[Plan "{store.heading(document).title}", on {repository.name}]'
    talk = tail("\n".join(earlier), CONTEXT_LIMIT)
    return "\n\n".join(
        filter(None, [about, talk and f"[Said since your last turn]\n{talk}", asked])
    )


def _title(text: str) -> str:
    return line(inert(text), 120) or "Untitled plan"


def _listed(heading: Heading) -> Json:
    return {"id": heading.id, "title": heading.title, "when": ago(heading.updated)}
