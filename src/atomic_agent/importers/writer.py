"""The one writer, which takes a source's records in an order that keeps its secrets in."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing

import msgspec

from atomic_agent.core.errors import AgentError
from atomic_agent.core.events import Progress
from atomic_agent.core.text import listed
from atomic_agent.importers import skills
from atomic_agent.importers.chats import ChatWriter
from atomic_agent.importers.notes import NoteWriter
from atomic_agent.importers.records import (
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
from atomic_agent.importers.report import KNOWN, Report
from atomic_agent.importers.run import TAKEN, TWICE, Run, digest
from atomic_agent.importers.secrets import Censor
from atomic_agent.importers.servers import Converter, left_out, needed
from atomic_agent.knowledge.installing import Shelf, read_files
from atomic_agent.knowledge.memory import Memory
from atomic_agent.knowledge.servers import put_servers
from atomic_agent.models import registry
from atomic_agent.store import keys
from atomic_agent.store.config import McpServer, load_config
from atomic_agent.store.sessions import Sessions
from atomic_agent.store.tasks import MESSAGE_LIMIT, Spec, Tasks


class Writer:
    def __init__(self, run: Run, home: str) -> None:
        self._run, self._home, state = run, home, run.state
        self._config = load_config(state)
        self._shelf = Shelf(state)
        self._available = {*os.environ, *keys.saved_keys(state)}
        self._seen: dict[tuple[Kind, str], object] = {}  # in this run
        with ExitStack() as stack:
            self._notes = NoteWriter(run, stack.enter_context(Memory(state)))
            stored = run.real or os.path.exists(os.path.join(state, "sessions.sqlite"))
            sessions = stack.enter_context(closing(Sessions(state))) if stored else None
            self._chats = ChatWriter(run, sessions)
            self.close = stack.pop_all().close

    def write(self, found: Iterable[Record], progress: Callable[[Progress], None]) -> Report:
        run = self._run
        chats: list[Part] = []
        records = list(self._unfold(Part("file", run.source, lambda: found), chats))
        # Every secret has to be known before any text is stored.
        secrets = [it for it in records if isinstance(it, Secret)]
        servers, converter = [], Converter(secrets, self._home)
        for server in (it for it in records if isinstance(it, Server)):
            with run.trying("server", server.name):
                servers.append((server, converter.convert(server)))
        private = (it.value for it in secrets if it.kind not in ("setting", "command"))
        run.censor = Censor([*private, *registry.secrets(self._config, run.state)])

        self._keys(secrets, {name for _, entry in servers for name in needed(entry)})
        with run.trying("server", "config.toml"):
            self._servers(servers)
        for record in records:
            self._store(record)
        self._notes.write([it for it in records if isinstance(it, Note)])
        self._chats.write(chats, progress)
        run.stored()
        return run.report()

    def _unfold(self, part: Part, chats: list[Part]) -> Iterator[Record]:
        with self._run.trying(part.kind, part.name):
            for record in part.read():
                if not isinstance(record, Part):
                    yield record
                elif record.kind == "conversation":
                    chats.append(record)
                else:
                    yield from self._unfold(record, chats)

    def _store(self, record: Record) -> None:
        match record:
            case Skill(path):
                with self._run.trying("skill", path):
                    self._skill(record)
            case Job(name=name):
                with self._run.trying("task", name or record.id):
                    self._job(record)
            case Skipped(kind, name, reason, error):
                self._run.tell(kind, name, "error" if error else "skipped", reason)

    def _free(self, kind: Kind, name: str, new: object, old: object, key: str = "") -> bool:
        """Whether `new` may take that name from `old`, which may be None. If not, it says why."""
        slot = kind, key or name.lower()
        if slot in self._seen:
            if self._seen[slot] != new:
                self._run.tell(kind, name, "conflict", TWICE)
            return False
        self._seen[slot] = new
        if old == new:
            self._run.tell(kind, name, "skipped", KNOWN)
        elif old is not None and not self._run.overwrite:
            self._run.tell(kind, name, "conflict", TAKEN)
        else:
            return True
        return False

    def _keys(self, secrets: list[Secret], wanted: set[str]) -> None:
        run, names = self._run, {it.name for it in secrets}
        for name, value, kind in dict.fromkeys(map(msgspec.structs.astuple, secrets)):
            if kind == "login":
                run.tell("key", name, "skipped", "A login is not copied, as that could end it.")
            elif kind == "command":
                run.tell(
                    "key", name, "skipped", f"It is a command, which is never run. Set {name}."
                )
            elif kind == "key" or (kind == "setting" and name in wanted):
                url = name.replace("_API_KEY", "_BASE_URL")
                remark = f"It was for the server in {url}, which is not imported."
                with run.trying("key", name):
                    self._key(name, value.strip(), remark * (url != name and url in names))

    def _key(self, name: str, value: str, remark: str) -> None:
        run = self._run
        saved = keys.saved_key(run.state, name)
        if not run.move_secrets and not (saved and saved.value == value):
            if ("key", name.lower()) not in self._seen:
                self._seen["key", name.lower()] = value
                run.tell("key", name, "skipped", f"Set {name}, or pass --migrate-secrets.")
        elif self._free("key", name, value, saved and saved.value):
            if not (len(value) <= keys.LIMIT and value.isascii() and value.isprintable()):
                raise AgentError(f"It is not one line of plain characters. Set {name} yourself.")
            if run.real:
                keys.save_key(run.state, name, value)
            self._available.add(name)
            run.tell("key", name, "migrated", remark)

    def _servers(self, servers: list[tuple[Server, McpServer]]) -> None:
        new = {}
        for server, entry in servers:
            name = re.sub(r"[^A-Za-z0-9_-]+", "-", server.name).strip("-_")[:64] or "server"
            if self._free("server", name, entry, self._config.mcp.servers.get(name)):
                new[name] = server, entry
        if new and self._run.real:
            put_servers(self._run.state, {name: entry for name, (_, entry) in new.items()})
        for name, (server, entry) in new.items():
            missing = [it for it in needed(entry) if it not in self._available]
            remarks = [server.remark, left_out(server), "" if entry.enabled else "It is disabled."]
            remarks += [f"Set {listed(missing)} to use it."] if missing else []
            self._run.tell("server", name, "migrated", " ".join(filter(None, remarks)))

    def _skill(self, skill: Skill) -> None:
        name, whole, programs = skills.gather(skill)
        clean = skills.censored(whole, self._run.censor)
        old = next((read_files(it)[0] for it in self._shelf.folders(name)), None)
        new = whole if self._run.move_secrets or old == whole else clean
        replaceable = old is None or (old == clean != new)  # it only lacks its secrets
        if self._free("skill", name, digest(new), None if replaceable else digest(old)):
            self._shelf.check_ours(name)
            if self._run.real:
                self._shelf.put(name, new, programs)
            withheld = [it for it in whole if new.get(it) != whole[it]]
            remark = f"Secrets in {listed(withheld)} need --migrate-secrets." if withheld else ""
            self._run.tell("skill", name, "migrated", remark)

    def _job(self, job: Job) -> None:
        run = self._run
        prompt, key = run.censor(job.prompt), f"job {digest(job.id)}"  # an id may be its prompt
        if not prompt.strip() or len(prompt) > MESSAGE_LIMIT:
            raise AgentError(f"Its prompt needs between 1 and {MESSAGE_LIMIT:,} characters.")
        spec = Spec(prompt, job.workspace, job.schedule, run.censor(job.name))
        id, old = digest([run.source, job.id, prompt, job.schedule])[:8], run.ledger.get(key)
        if self._free("task", spec.title, id, old, key):
            if run.real:
                with Tasks(run.state) as tasks:
                    tasks.create(spec, paused=True, id=id)
                    if old and (was := tasks.find(old)) and was.status in ("pending", "paused"):
                        tasks.cancel(old)
            run.ledger.set(key, id)
            run.stored()
            remark = f"{job.remark} Paused until: atomic-agent task resume {id}"
            run.tell("task", spec.title, "migrated", remark)
