"""What one open page shows, as the state of a `live` stream."""

from functools import lru_cache

import msgspec

from atomic_agent.commands.chat import Call, Chat, Ended
from atomic_agent.core.events import Event, ModelReplied, ToolStarted, TurnStarted
from atomic_agent.core.messages import Json
from atomic_agent.core.text import dollars, head, line
from atomic_agent.hosted.document import Document
from atomic_agent.hosted.service import Visitor
from atomic_agent.hosted.store import ROOM, TURNS, Heading
from atomic_agent.store.sql import Unreachable
from atomic_agent.web.entries import Entries, Window
from atomic_agent.web.guards import Problem
from atomic_agent.web.live import State
from atomic_agent.web.markup import markdown

OUTPUT_LIMIT = 4000  # characters of a tool's result
SUBJECTS = ("path", "prefix", "terms", "question", "pullNumber")
LABELS = {
    "read_plan": "Read the plan",
    "edit_plan": "Edit the plan",
    "ask": "Ask the team",
    "anchor_plan": "Link decisions",
    "read_implementation_graph": "Read the tasks",
    "edit_implementation_graph": "Edit the tasks",
    "read_reference": "Read a linked plan",
    "list_background_jobs": "List research",
    "read_background_job": "Read research",
    "create_research_workspace": "Start research",
    "read_repository_file": "Read",
    "list_repository_tree": "List files",
    "search_repository": "Search",
    "repository_history": "Read commits",
    "list_pull_requests": "List pull requests",
    "pull_request_read": "Read pull request",
}
SPENT = "What is left of this document's spending cap cannot pay for another request."

_html = lru_cache(4096)(markdown)


class View:
    def __init__(self, visitor: Visitor, document: str, first: str) -> None:
        self._visitor, self._id = visitor, document
        self._service = visitor.service
        self._entries, self._window = Entries(Chat()), Window(first)
        self._authors: dict[int, str] = {}
        self._arguments: dict[str, str] = {}  # of the latest reply's calls
        self._version = self._read = -1
        self._document = Document()
        self._shown: Json = {}
        self._sent: State = {}

    async def state(self) -> State:
        """Rights are checked for each frame, so a page goes blank when its user loses them."""
        try:
            repository = await self._visitor.may_read(self._id)
            if not self._shown:
                self._visitor.shelve(repository.id)
            heading = self._service.store.heading(self._id)
            if heading.version != self._version:
                self._shown, self._version = self._show(heading), heading.version
            me = {"login": self._visitor.user.login, "writable": repository.writable}
        except (Problem, Unreachable) as error:
            if isinstance(error, Problem) and error.status < 500:
                return {"refused": {"status": error.status, "message": str(error)}}
            trouble = str(error) if isinstance(error, Problem) else "The database is not answering."
            return {**self._sent, "trouble": trouble}
        about = {"me": me, "repository": repository.name, "graph": self._graph()}
        self._sent = self._shown | about
        return self._sent

    def _show(self, heading: Heading) -> Json:
        store, jobs = self._service.store, self._service.jobs
        document = self._document = store.document(self._id)
        # Jobs first: a reply that has just been logged must not be missing from both.
        turns = [job for job in jobs.open(self._id) if job.kind == "turn"]
        for number, author, event in store.events(self._id, ROOM, TURNS, after=self._read):
            self._take(author, event)
            self._read = number
        entries, login = self._window.on(self._entries), self._visitor.user.login
        for entry in entries.values():
            if by := self._authors.get(entry["index"]):
                entry.update(by=by, theirs=by != login)
        return {
            "title": heading.title,
            "revision": document.revision,
            "order": [block.id for block in document.blocks],
            "questions": document.questions,
            "spending": f"{dollars(heading.spent)} of {dollars(jobs.cap)}",
            "model": self._service.model,
            "turns": [{"id": it.id, "by": it.login, "state": it.state} for it in turns],
            "draft": markdown(turns[0].draft, chat=True) if turns else "",
            "research": [
                it | {"report": _html(it.get("report", ""))}
                for it in (job.outline() for job in jobs.research(self._id))
            ],
            **entries,
            **{
                f"block/{it.id}": {"source": it.source, "html": _html(it.source), "by": it.by}
                for it in document.blocks
            },
        }

    def _take(self, author: str, event: Event) -> None:
        if isinstance(event, TurnStarted):  # the message that asked for it is there already
            return
        if isinstance(event, ModelReplied):
            self._arguments = {call.id: call.arguments for call in event.message.calls}
        chat = self._entries.chat
        self._entries.touch(changed := chat.take(event))
        for index in changed:
            if author:
                self._authors[index] = author
            match entry := chat.entries[index]:
                case Call() if isinstance(event, ToolStarted):
                    entry.tool = LABELS.get(entry.tool, entry.tool)
                    given = msgspec.json.decode(self._arguments.get(event.call) or "{}")
                    entry.summary = line(" ".join(str(given.get(it, "")) for it in SUBJECTS))
                case Call():
                    entry.output = head(entry.output, OUTPUT_LIMIT)
                    if entry.output.startswith('{"ok":false'):
                        entry.outcome = "refused"
                case Ended("over_budget"):
                    entry.reason = SPENT

    def _graph(self) -> Json:
        document, run = self._document, self._document.run
        status = run and run.progress.status
        return {
            "tasks": document.tasks,
            "revisions": document.revisions,
            "approved": document.approved,
            "approver": document.approval and document.approval.by,
            "runner": run and run.by,
            "run": "lost" if status == "running" and not document.running else status,
            "verdicts": run.progress.verdicts if run else {},
        }
