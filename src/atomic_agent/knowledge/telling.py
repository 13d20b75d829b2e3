"""What one turn tells the model of its user and the project.

The prefix holds only what is the same for every user. The rest follows a request as tagged
blocks, each told once, so that history stays append-only. A block comes back after compaction,
and history is rewritten only to take out a removed fact or what is no longer trusted.
"""

import contextlib
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from atomic_agent.core.errors import ModelError
from atomic_agent.core.events import HistoryRewritten, MessageAdded, ToolStarted, TurnStarted
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Message, User
from atomic_agent.core.model import Model, Request, window_of
from atomic_agent.core.text import listed
from atomic_agent.core.workspace import shown, within
from atomic_agent.knowledge import blocks
from atomic_agent.knowledge.blocks import NOTES, PROFILE, RULES, UNLISTED, block, fit, opening
from atomic_agent.knowledge.memory import Fact, Memory, show_facts, show_notes
from atomic_agent.knowledge.project import Project, label, room
from atomic_agent.knowledge.rules import scope
from atomic_agent.knowledge.trust import Item
from atomic_agent.loop.transcript import Transcript

CATALOG = 4000  # characters for skills, and as many for MCP servers
# So many characters fit any window, and the server is not asked for it.
SMALL_LOCAL, SMALL_CLOUD = 1000, 8000
SKILLS = " project-skills="  # names them in a block, so that a later turn can tell what has gone
# Why history was rewritten.
REMOVED, UNTRUSTED, RESTORED = "a fact was removed", "trust was withdrawn", "rules were restored"


class Telling:
    """`catalog` lists the skills and servers, given the characters that each list may take."""

    def __init__(
        self,
        log: Log,
        memory: Memory,
        project: Project,
        model: Model,
        catalog: Callable[[int], str],
    ) -> None:
        self._log, self._memory, self._project = log, memory, project
        self._model, self._catalog = model, catalog
        self._rules: list[Item] = []  # those that this turn has reached
        self._removed: list[Fact] = []  # as of the last look at history
        self._read = 0

    async def begin(self, request: str | None) -> str:
        """What follows the request. There is none when a turn is resumed."""
        self._rules = self._project.rules_for([self._model.info], [], request or "")
        texts = [show_facts(self._memory.facts()), *(it.text for it in self._rules)]
        info = self._model.info
        texts += [self._catalog(CATALOG)] if info.local and not info.context else []
        if not info.context and sum(map(len, texts)) > (SMALL_LOCAL if info.local else SMALL_CLOUD):
            with contextlib.suppress(ModelError):  # the request will meet it again, and retry
                await self._model.ready()
                await window_of(self._model)
        messages: Sequence[Message] = Transcript(self._log).update().messages
        messages = self._trusted(blocks.told(messages), self._forgotten(messages))
        self._read = len(self._log.events)
        if request is None:
            self._rewrite(messages, messages, RESTORED)
            return ""
        notes = block(NOTES, show_notes(self._memory.recall(request, 3, strict=True), request, 500))
        fresh = notes and not any(notes in it.text for it in messages)
        return "\n".join([*self._untold(messages), *([notes] if fresh else [])])

    def shape(self, request: Request) -> Request:
        """Bring a request up to date with what the turn has done so far."""
        events, root = self._log.events[self._read :], self._project.root
        messages = self._forgotten(request.messages)
        if any(isinstance(event, HistoryRewritten) for event in events):
            messages = self._rewrite(messages, messages, RESTORED)
        paths = [path for it in events if isinstance(it, ToolStarted) for path in it.intent.paths]
        inside = [shown(path, root) for path in paths if within(path, root)]
        reached = self._project.rules_for([self._model.info], inside)
        if met := [item for item in reached if item not in self._rules]:
            self._rules += met
            if text := "\n".join(it for it in self._untold(messages) if it.startswith(f"<{RULES}")):
                self._log.append(MessageAdded(text))
                messages = (*messages, User(text))
        self._read = len(self._log.events)
        return request if messages is request.messages else replace(request, messages=messages)

    def _standing(self) -> list[str]:
        project, space = self._project, room([self._model.info])
        profile = show_facts(self._memory.facts())
        if len(profile) > space:
            project.warn("Your facts were cut to fit the model's window. Remove or shorten some.")
        catalog = self._catalog(min(CATALOG, space // 4))
        if nested := [it.id for it in project.rules([self._model.info]) if scope(it.id)]:
            catalog += f"\nRules for their own folders: {listed(nested, 20)}"
        names = " ".join(it.id for it in project.skills[:50] if not (it.problem or it.manual))
        found = [
            block(PROFILE, fit(profile, space)),
            block(UNLISTED, catalog.strip(), f'{SKILLS}"{names}"' if names else ""),
        ]
        found += project.blocks(self._rules, space)
        return [self._log.withheld(text) for text in found if text]

    def _untold(self, messages: Sequence[Message]) -> list[str]:
        told = blocks.told(messages)

        def known(text: str) -> bool:
            # The opening line of a rules file names its version, however much of it fitted.
            old = told.get(opening(text))
            return old == text or (old is not None and text.startswith(f"<{RULES}"))

        return [text for text in self._standing() if not known(text)]

    def _forgotten(self, messages: Sequence[Message]) -> Sequence[Message]:
        removed, before = self._memory.removed() if messages else [], self._removed
        self._removed = removed
        if news := [fact for fact in removed if fact not in before]:
            from atomic_agent.knowledge.forgetting import known, scrubbed

            # Compaction may just have left a summary in place of the blocks.
            rewrites = [it for it in self._log.turn() if isinstance(it, HistoryRewritten)]
            compacted = rewrites and rewrites[-1].reason not in (REMOVED, RESTORED, UNTRUSTED)
            turns = [it for it in self._log.events if compacted and isinstance(it, TurnStarted)]
            if news := known(news, [*messages, *(User(it.context) for it in turns)]):
                kept = scrubbed(blocks.without_blocks(messages), news)
                return self._rewrite(messages, kept, REMOVED)
        return messages

    def _trusted(self, told: dict[str, str], messages: Sequence[Message]) -> Sequence[Message]:
        """`told` is from before any rewriting, which drops the block that names the skills."""
        valid = {f"<{RULES}{label(item)}>" for item in self._project.rules([self._model.info])}
        stale = any(it.startswith(f"<{RULES}") and it not in valid for it in told)
        named = {name for it in told for name in it.partition(SKILLS)[2].strip('">').split()}
        trusted = {it.id for it in self._project.skills}
        kept = [blocks.without_skill(it, named, trusted) for it in messages]
        if not (stale or named - trusted) and kept == list(messages):
            return messages
        return self._rewrite(messages, blocks.without_blocks(kept), UNTRUSTED)

    def _rewrite(
        self, old: Sequence[Message], new: Sequence[Message], why: str
    ) -> Sequence[Message]:
        """Make `new` the history, with any standing block that it lacks."""
        told = blocks.told(new)
        whole = blocks.with_blocks(new, [it for it in self._standing() if opening(it) not in told])
        if whole == list(old):
            return old
        self._log.append(HistoryRewritten(whole, why))
        return tuple(whole)
