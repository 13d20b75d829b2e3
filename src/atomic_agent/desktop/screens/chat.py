"""Talking in a conversation."""

import asyncio

from msgspec.structs import replace

from atomic_agent.commands import attachments, completion, registry
from atomic_agent.commands.chat import Note
from atomic_agent.commands.conversation import MODES, next_mode
from atomic_agent.commands.results import Row
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Answer, Choice
from atomic_agent.desktop.conversation import Conversation
from atomic_agent.desktop.desk import Desk
from atomic_agent.desktop.view import folded


async def modes(desk: Desk) -> object:
    return [{"name": it, "says": says, "next": next_mode(it)} for it, says in MODES.items()]


async def complete(desk: Desk, id: str, word: str, anew: bool) -> object:
    """Rows for `/WORD` or `@WORD`. With `anew`, the folder is listed again."""
    conversation = desk.conversation(id)
    if word.startswith("/"):
        return completion.commands(word, await conversation.live.skills())
    if anew or not conversation.files:
        conversation.files = asyncio.create_task(conversation.live.files())
    search = (await asyncio.shield(conversation.files)).matching(word[1:])
    return await asyncio.to_thread(lambda: [Row((it,), f"@{it}") for it in search if it])


async def earlier(desk: Desk, id: str, back: int) -> str | None:
    """What the user sent that many messages ago, in this folder."""
    requests = reversed(desk.conversation(id).live.requests())
    sent = list(dict.fromkeys(attachments.split(it)[0] for it in requests))
    return sent[back - 1] if 0 < back <= len(sent) else None


async def submit(desk: Desk, id: str, text: str) -> object:
    """A line from the editor or a button: a slash command's result, or None for a message."""
    conversation = _using(desk, id)
    live = conversation.live
    if live.shell(text):
        return None
    if not registry.parse(text):
        await _send(conversation, text)
        return None
    result = await live.command(text)
    session = result.session
    if session and not desk.sessions.find(session):
        session = desk.begin(live.agent.root)
    if result.prompt:
        await _send(conversation, result.prompt)
    if result.text and not result.title:
        live.show(Note(result.text))
    diff = await conversation.open_diff(lambda: result.diff) if result.diff else None
    return {"result": replace(result, diff=""), "diff": diff, "session": session}


async def set_mode(desk: Desk, id: str, mode: str) -> None:
    await _using(desk, id).live.command(f"/mode {mode}")


async def answer(desk: Desk, id: str, card: str, choice: Choice, message: str = "") -> None:
    _using(desk, id).live.answer(card, Answer(choice, message if choice == "reject" else ""))


async def stop(desk: Desk, id: str, task: str | None = None) -> None:
    live = desk.conversation(id).live
    if task:
        live.agent.stop_task(task)
    else:
        live.stop()


async def attach(desk: Desk, id: str, name: str, data: bytes) -> None:
    attached = _using(desk, id).attached
    if len(attached) >= attachments.MOST:
        raise UsageError(f"A message can have {attachments.MOST} files at most.")
    attached.append(attachments.read(name, data))


async def detach(desk: Desk, id: str, index: int) -> None:
    del desk.conversation(id).attached[index : index + 1]


async def take_unsent(desk: Desk, id: str) -> str:
    live = desk.conversation(id).live
    unsent, live.unsent = live.unsent, []
    return "\n\n".join(unsent)


async def worker(desk: Desk, id: str, board: int, task: str) -> object:
    """The entries of one task's own conversation."""
    boards = desk.conversation(id).live.chat.boards
    if not 0 <= board < len(boards) or task not in boards[board].transcripts:
        raise UsageError(f"There is no task {task} on that board.")
    return list(folded(boards[board].transcripts[task]).state().values())


async def watch(desk: Desk, id: str | None) -> None:
    desk.watched = id


def _using(desk: Desk, name: str) -> Conversation:
    conversation = desk.conversation(name)
    conversation.used = True
    return conversation


async def _send(conversation: Conversation, text: str) -> None:
    if not text.strip():
        raise UsageError("Write a message first.")
    if conversation.stale and not conversation.live.busy:
        await conversation.live.agent.use()
        conversation.stale = False
    conversation.live.send(*attachments.join(text, conversation.attached))
    conversation.attached = []
