"""The one writer. A dry run takes the same decisions, and leaves out only the storing."""

import hashlib
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

import msgspec

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Progress, TurnStarted
from atomic_agent.core.text import line, listed
from atomic_agent.importers import conversations, skills
from atomic_agent.importers.ledger import Ledger
from atomic_agent.importers.records import (
    Chat,
    Job,
    Kind,
    Note,
    Part,
    Record,
    Secret,
    Server,
    Skill,
    Skipped,
)
from atomic_agent.importers.report import KNOWN, Item, Report, Status
from atomic_agent.importers.secrets import Censor
from atomic_agent.importers.servers import Converter, needed
from atomic_agent.knowledge import memory
from atomic_agent.knowledge.secrets import holds_secret
from atomic_agent.knowledge.servers import add_server
from atomic_agent.knowledge.skills import installed
from atomic_agent.models import registry
from atomic_agent.store import keys
from atomic_agent.store.config import McpServer, load_config
from atomic_agent.store.discreet import WITHHELD
from atomic_agent.store.files import exclusive
from atomic_agent.store.sessions import Session, Sessions
from atomic_agent.store.tasks import MESSAGE_LIMIT, Spec, Tasks

PINNED = memory.PROFILE_LIMIT * 3 // 4  # the rest is left for what is learnt later
TAKEN = "Another has that name here. Pass --overwrite to replace it."
TWICE = "The source has another of that name, which comes first."

Verdict = tuple[Status, str]


class Writer:
    def __init__(
        self, source: str, state: str, home: str, dry_run: bool, secrets: bool, overwrite: bool
    ) -> None:
        self._source = source
        self._state = state
        self._home = home
        self._real = not dry_run
        self._move_secrets = secrets
        self._overwrite = overwrite
        self._config = load_config(state)
        self._skills = {it.id.lower(): it.folder for it in installed(state)}
        self._available = {*os.environ, *keys.saved_keys(state)}
        self._items: list[Item] = []
        self._seen: dict[tuple[Kind, str], object] = {}  # in this run
        self._censor = Censor(())
        with ExitStack() as stack:
            if self._real:
                stack.enter_context(exclusive(state, "import"))
            self._ledger = stack.enter_context(closing(Ledger(state, source, dry_run)))
            self._memory = stack.enter_context(memory.Memory(state))
            self._facts = {fact.id: fact for fact in self._memory.facts()}
            stored = self._real or os.path.exists(os.path.join(state, "sessions.sqlite"))
            self._sessions = stack.enter_context(closing(Sessions(state))) if stored else None
            self.close = stack.pop_all().close

    def write(self, found: Iterable[Record], progress: Callable[[Progress], None]) -> Report:
        chats: list[Part] = []
        records = list(self._unfold(Part("file", self._source, lambda: found), chats))
        # Every secret has to be known before any text is stored.
        secrets = [it for it in records if isinstance(it, Secret)]
        servers, converter = [], Converter(secrets, self._home)
        for server in (it for it in records if isinstance(it, Server)):
            with self._trying("server", server.name):
                servers.append((server, converter.convert(server)))
        private = (it.value for it in secrets if it.kind not in ("setting", "command"))
        self._censor = Censor([*private, *registry.secrets(self._config, self._state)])

        self._keys(secrets, {name for _, entry in servers for name in needed(entry)})
        for server, entry in servers:
            with self._trying("server", server.name):
                self._server(server, entry)
        for record in records:
            self._store(record)
        for done, part in enumerate(chats):
            progress(Progress("Conversations", done, len(chats)))
            self._read_chat(part)
        if chats:
            progress(Progress("Conversations", len(chats), len(chats)))
        items = [
            Item(it.kind, line(self._censor(it.name), 300), it.status, self._censor(it.detail))
            for it in self._items
        ]
        return Report(self._source, not self._real, items)

    def _unfold(self, part: Part, chats: list[Part]) -> Iterator[Record]:
        with self._trying(part.kind, part.name):
            for record in part.read():
                if not isinstance(record, Part):
                    yield record
                elif record.kind == "conversation":
                    chats.append(record)
                else:
                    yield from self._unfold(record, chats)

    @contextmanager
    def _trying(self, kind: Kind, name: str) -> Iterator[None]:
        """Whatever another program has put in a file, it costs only that file."""
        try:
            yield
        except (AgentError, sqlite3.Error, msgspec.ValidationError) as error:
            self._tell(kind, name, "error", str(error))
        except OSError as error:
            self._tell(kind, name, "error", f"{error.strerror or error}.")
        except UnicodeDecodeError:
            self._tell(kind, name, "error", "It is not UTF-8 text.")
        except Exception as error:
            self._tell(kind, name, "error", f"Its format is not known ({type(error).__name__}).")

    def _tell(self, kind: Kind, name: str, status: Status, detail: str = "") -> None:
        name = os.fsencode(name).decode(errors="replace")
        self._items.append(Item(kind, name, status, detail.strip()))

    def _store(self, record: Record) -> None:
        match record:
            case Skill(path):
                with self._trying("skill", path):
                    self._skill(record)
            case Note(name):
                with self._trying("memory", name):
                    self._note(record)
            case Job(name=name):
                with self._trying("task", name):
                    self._job(record)
            case Skipped(kind, name, reason, error):
                self._tell(kind, name, "error" if error else "skipped", reason)

    def _free(self, kind: Kind, name: str, new: object, old: object, key: str = "") -> bool:
        """Whether `new` may take that name from `old`, which may be None. If not, it says why."""
        slot = kind, key or name.lower()
        if slot in self._seen:
            if self._seen[slot] != new:
                self._tell(kind, name, "conflict", TWICE)
            return False
        self._seen[slot] = new
        if old == new:
            self._tell(kind, name, "skipped", KNOWN)
        elif old is not None and not self._overwrite:
            self._tell(kind, name, "conflict", TAKEN)
        else:
            return True
        return False

    def _imported(self, key: str) -> bool:
        return self._ledger.get(key) is not None and not self._overwrite

    def _keys(self, secrets: list[Secret], wanted: set[str]) -> None:
        for name, value, kind in dict.fromkeys(map(msgspec.structs.astuple, secrets)):
            if kind == "login":
                self._tell("key", name, "skipped", "A login is not copied, as that could end it.")
            elif kind == "command":
                self._tell(
                    "key", name, "skipped", f"It is a command, which is never run. Set {name}."
                )
            elif kind == "key" or (kind == "setting" and name in wanted):
                with self._trying("key", name):
                    self._key(name, value.strip())

    def _key(self, name: str, value: str) -> None:
        saved = keys.saved_key(self._state, name)
        if not self._move_secrets and not (saved and saved.value == value):
            if ("key", name.lower()) not in self._seen:
                self._seen["key", name.lower()] = value
                self._tell("key", name, "skipped", f"Set {name}, or pass --migrate-secrets.")
        elif self._free("key", name, value, saved and saved.value):
            if not (len(value) <= keys.LIMIT and value.isascii() and value.isprintable()):
                raise AgentError(f"It is not one line of plain characters. Set {name} yourself.")
            if self._real:
                keys.save_key(self._state, name, value)
            self._available.add(name)
            self._tell("key", name, "migrated")

    def _server(self, server: Server, entry: McpServer) -> None:
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", server.name).strip("-_")[:64] or "server"
        if self._free("server", name, entry, self._config.mcp.servers.get(name)):
            if self._real:
                add_server(self._state, name, entry, overwrite=True)
            missing = [it for it in needed(entry) if it not in self._available]
            remarks = [server.remark, "" if entry.enabled else "It is disabled."]
            remarks += [f"Set {listed(missing)} to use it."] if missing else []
            self._tell("server", name, "migrated", " ".join(filter(None, remarks)))

    def _skill(self, skill: Skill) -> None:
        name, whole, programs = skills.gather(skill)
        clean = skills.censored(whole, self._censor)
        folder = self._skills.get(name.lower())
        old = skills.held(folder) if folder else None
        new = whole if self._move_secrets or old == whole else clean
        replaceable = old is None or (old == clean != new)  # it only lacks its secrets
        if self._free("skill", name, _digest(new), None if replaceable else _digest(old)):
            if self._real:
                skills.install(self._state, name, new, programs)
            withheld = [it for it in whole if new.get(it) != whole[it]]
            remark = f"Secrets in {listed(withheld)} need --migrate-secrets." if withheld else ""
            self._tell("skill", name, "migrated", remark)

    def _note(self, note: Note) -> None:
        # Memory takes no secret under any flag, since it is sent to models.
        lines = self._censor(note.text).split("\n")
        text = "\n".join(WITHHELD if holds_secret(it) else it for it in lines)
        remark = "" if text == note.text else "What looked like a secret was left out."
        size = memory.VALUE_LIMIT if note.pinned else memory.NOTE_LIMIT
        for number, piece in enumerate(_pieces(text, size), 1):
            name = note.name if number == 1 or not note.pinned else f"{note.name} {number}"
            key = f"note {_digest(piece)}"
            if self._imported(key) or ("memory", key) in self._seen:
                self._tell("memory", name, "skipped", KNOWN)
                continue
            self._seen["memory", key] = None
            status, detail = (self._pin(name, piece) if note.pinned else None) or self._jot(piece)
            if status != "conflict":
                self._ledger.set(key)
            unpinned = note.pinned and (status, detail) == ("migrated", "")
            detail = "Facts are full, so it is a note." if unpinned else detail
            self._tell(
                "memory", name, status, detail if status == "skipped" else f"{detail} {remark}"
            )

    def _pin(self, name: str, text: str) -> Verdict | None:
        """None if there is no room."""
        key, text = memory.check_fact(f"{self._source} {name}"[-memory.KEY_LIMIT :], text)
        old = self._facts.get(key)
        if any(fact.value == text for fact in self._facts.values()):
            return "skipped", KNOWN
        if old and old.source != self._source and not self._overwrite:
            return "conflict", TAKEN
        facts = self._facts | {key: memory.Fact(key, text, 0, self._source)}
        if sum(len(it.id) + len(it.value or "") + 4 for it in facts.values()) > PINNED:
            return None
        if self._real:
            self._memory.set(key, text, self._source)
        self._facts = facts
        return "migrated", "Every conversation is told it."

    def _jot(self, text: str) -> Verdict:
        if self._memory.find_note(memory.check_note(text)):
            return "skipped", KNOWN
        if self._real:
            self._memory.add_note(text, self._source)
        return "migrated", ""

    def _job(self, job: Job) -> None:
        prompt, key = self._censor(job.prompt), f"job {_digest(job.id)}"  # an id may be its prompt
        if not prompt.strip() or len(prompt) > MESSAGE_LIMIT:
            raise AgentError(f"Its prompt needs between 1 and {MESSAGE_LIMIT:,} characters.")
        spec = Spec(prompt, job.workspace, job.schedule, self._censor(job.name))
        id, old = _digest([self._source, job.id, prompt, job.schedule])[:8], self._ledger.get(key)
        if self._free("task", spec.title, id, old, key):
            if self._real:
                with Tasks(self._state) as tasks:
                    tasks.create(spec, paused=True, id=id)
                    if old and (was := tasks.find(old)) and was.status in ("pending", "paused"):
                        tasks.cancel(old)
            self._ledger.set(key, id)
            remark = f"{job.remark} Paused until: atomic-agent task resume {id}"
            self._tell("task", spec.title, "migrated", remark)

    def _read_chat(self, part: Part) -> None:
        key = f"file {_digest(os.fsencode(part.name))}"
        if part.stamp and self._ledger.get(key) == part.stamp and not self._overwrite:
            return self._tell("conversation", part.name, "skipped", KNOWN)
        with self._trying("conversation", part.name):
            for record in part.read():
                if not isinstance(record, Chat):
                    self._store(record)
                    continue
                status, detail = self._chat(record)
                self._tell("conversation", part.name, status, detail)
                if part.stamp and (status == "migrated" or detail == KNOWN):
                    self._ledger.set(key, part.stamp)
        return None

    def _chat(self, chat: Chat) -> Verdict:
        id = _digest([self._source, chat.id])[:12]
        timed = conversations.events(chat.steps, id, self._source, self._censor)
        new, key = [event for _, event in timed], f"chat {id}"
        if not new:
            return "skipped", "Nothing was asked in it."
        if ("conversation", id) in self._seen:
            return "skipped", TWICE
        self._seen["conversation", id] = None
        old = self._sessions.events(id) if self._sessions else []
        if old[: len(new)] == new or (not old and self._imported(key)):
            self._ledger.set(key)
            return "skipped", KNOWN
        grown = new[: len(old)] == old
        # Its last turn may have been under way when it was imported.
        last = max((at for at, it in enumerate(old) if isinstance(it, TurnStarted)), default=0)
        if not (grown or self._overwrite or new[: last + 1] == old[: last + 1]):
            return "conflict", "It differs from the copy here. Pass --overwrite to replace that."
        if self._real and self._sessions:
            now = next((when for when, _ in timed if when), time.time())
            timed = [(now := when or now, event) for when, event in timed]
            asked = next(event.text for event in new if isinstance(event, TurnStarted))
            title = line((self._censor(chat.title) or asked)[:999], 80)
            if not grown:
                self._sessions.delete(id)
            session = Session(id, chat.workspace, title, timed[0][0], timed[-1][0])
            self._sessions.insert(session, timed[len(old) :] if grown else timed)
        self._ledger.set(key)
        return "migrated", f"It is {id}."


def _pieces(text: str, size: int) -> Iterator[str]:
    """Cut between paragraphs or lines, where that is possible."""
    at = 0
    while at < len(text):
        cuts = (text.rfind(mark, at + size // 2, at + size) for mark in ("\n\n", "\n", " "))
        end = (
            at + size if at + size >= len(text) else next((it for it in cuts if it > 0), at + size)
        )
        if piece := text[at:end].strip():
            yield piece
        at = end


def _digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:24]
