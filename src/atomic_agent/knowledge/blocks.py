"""The tagged blocks that carry facts, rules and skills in a conversation's messages."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from atomic_agent.core.messages import Message, ToolResult, User

PROFILE, RULES, UNLISTED, NOTES = "user-profile", "project-rules", "unlisted", "recalled-notes"
# Those that hold for the whole conversation, unlike notes, which belong to one request.
_TAGS = f"{PROFILE}|{RULES}|{UNLISTED}"
# It meets whatever a user has pasted, so no two tries go over the same text. The group is not
# possessive, since Python 3.11 gets that wrong before 3.11.5.
STANDING = rf"(?m)(?<!\n)\n*+^(<({_TAGS})\b.*>\n(?:(?!</?(?:{_TAGS})\b).*\n)+</\2>)$"
SKILL = r'(?m)^<skill name="([^"\n]+)"( project)?>$'
WITHDRAWN = "[This skill is no longer trusted.]"
GAP = "\n[… cut to fit …]\n"


def block(tag: str, text: str, attributes: str = "") -> str:
    """Nothing in the text can close the block, or open another."""
    if "<" in text:
        text = re.sub(rf"<(?=/?(?:{_TAGS}|{NOTES})\b)", "‹", text)
    return f"<{tag}{attributes}>\n{text}\n</{tag}>" if text else ""


def opening(text: str) -> str:
    return text.partition("\n")[0]


def told(messages: Iterable[Message]) -> dict[str, str]:
    """The latest standing block with each opening line."""
    texts = (it.text for it in messages if isinstance(it, User) and "\n</" in it.text)
    return {opening(found): found for text in texts for found, _ in re.findall(STANDING, text)}


def without_blocks(messages: Iterable[Message]) -> list[Message]:
    kept: list[Message] = []
    for message in messages:
        if not isinstance(message, User):
            kept.append(message)
        elif (text := re.sub(STANDING, "", message.text)).strip() or message.images:
            kept.append(replace(message, text=text))
    return kept


def with_blocks(messages: Sequence[Message], blocks: Sequence[str]) -> list[Message]:
    """The messages, with the blocks at the end of the user's first."""
    kept = list(messages)
    for index, message in enumerate(kept):
        if isinstance(message, User):
            kept[index] = replace(message, text="\n".join([message.text, *blocks]))
            break
    return kept


def without_skill(message: Message, named: set[str], trusted: set[str]) -> Message:
    """Without a project's skill that was loaded or invoked in it, unless that is `trusted`.

    A skill is a project's if it says so, or is among the `named`.
    """
    if isinstance(message, ToolResult):
        holds = message.text.startswith("<skill ")
    else:
        holds = isinstance(message, User) and "\n</skill>" in message.text
    found = re.search(SKILL, message.text) if holds else None
    if not found or found[1] in trusted or not (found[2] or found[1] in named):
        return message
    _, closed, rest = message.text.rpartition("</skill>")
    return replace(message, text=message.text[: found.start()] + WITHDRAWN + rest * bool(closed))


def fit(text: str, room: int) -> str:
    """Both ends of a text that is too long, since people add what matters at either."""
    if len(text) <= room:
        return text
    room = max(room - len(GAP), 8)
    return text[: room - room // 4] + GAP + text[-(room // 4) :]
