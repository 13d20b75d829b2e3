"""Talking in a conversation."""

from msgspec.structs import replace

from atomic_agent.commands import attachments, registry
from atomic_agent.commands.chat import Note
from atomic_agent.commands.conversation import MODES, next_mode
from atomic_agent.core.errors import UsageError
from atomic_agent.core.events import Answer, Choice
from atomic_agent.desktop.conversation import Conversation
from atomic_agent.desktop.desk import Desk
from atomic_agent.desktop.view import folded


async def vocabulary(desk: Desk) -> object:
    modes = [{"name": it, "says": says, "next": next_mode(it)} for it, says in MODES.items()]
    return {"modes": modes, "commands": list(registry.COMMANDS.values())}


async def submit(desk: Desk, id: str, text: str) -> object:
    """A line from the editor or a button: a slash command's result, or None for a message."""
    conversation = _using(desk, id)
    live = conversation.live
    if text.startswith("!") and text[1:].strip():
        live.shell(text[1:].strip())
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
