"""The hosted Planner, started as an operator starts it, and people who use it."""

import os
import signal
from urllib.parse import parse_qs, urlsplit

import httpx

from support.desktop import first_frame
from support.github import CLIENT_ID, CLIENT_SECRET
from support.machine import until
from support.scripted import call

SHOP = "101"


def environment(github):
    return {
        "HARNESS_AUTH": "auto",
        "MODEL": "lab/big",
        "GITHUB_APP_CLIENT_ID": CLIENT_ID,
        "GITHUB_APP_CLIENT_SECRET": CLIENT_SECRET,
        "SESSION_ENCRYPTION_KEY": "0123456789abcdef" * 4,
        "GITHUB_URL": github.url,
        "GITHUB_MCP_URL": f"{github.url}/mcp",
    }


class Hosted:
    def __init__(self, machine, github, *flags, port=0, **variables):
        machine.server.scripts.setdefault("big", lambda _: "Done.")
        self.github = github
        self._log = machine.home / f"hosted-{os.urandom(4).hex()}.log"
        env = machine.env | (environment(github) if github else {}) | variables
        with self._log.open("w") as log:
            self.process = machine.start("hosted", "--port", port, *flags, env=env, stderr=log)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.log
        self.origin = self.log.split("Listening on ")[1].split(". ")[0]
        self.port = urlsplit(self.origin).port

    @property
    def log(self):
        return self._log.read_text()

    def stranger(self):
        return Person(self.origin)

    def owner(self):
        return Person(f"{self.origin}/{parse_qs(urlsplit(self.url).query)['token'][0]}")

    def sign_in(self, login="ada"):
        self.github.visitor, person = login, self.stranger()
        person.arrival = person.http.get("/auth/github", follow_redirects=True)
        return person

    def close(self, number=signal.SIGTERM):
        if not self.process.stdout.closed:
            self.process.send_signal(number)
            self.process.communicate(timeout=60)
            assert "Traceback" not in self.log, self.log


class Person:
    """`document` is the one that they have open."""

    def __init__(self, base, cookies=None, document=None):
        self.http = httpx.Client(
            base_url=base, cookies=cookies, trust_env=False, verify=False, timeout=120
        )
        self.document = document

    def at(self, hosted):
        return Person(hosted.origin, self.http.cookies, self.document)

    def post(self, name, /, **body):
        return self.http.post(f"/api/{name}", json=body)

    def call(self, name, /, **body):
        reply = self.post(name, **body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def act(self, name, /, **body):
        return self.call(name, document=self.document, **body)

    def create(self, text="", repository=SHOP, title="Checkout"):
        self.document = self.call("create", repository=repository, title=title)
        if text:
            self.act("write", block="first", text=text)
        return self

    def state(self):
        return first_frame(self.http, f"/documents/{self.document}/state")

    def source(self):
        return self.http.get(f"/documents/{self.document}/plan.md").text

    def entries(self, kind):
        state = self.state()
        return [it for key, it in state.items() if key.startswith("entry/") and it["kind"] == kind]

    def ask(self, text="Go on."):
        """One whole turn. Returns how it ended."""
        self.act("say", text=f"@planner {text}")
        return self.settled()

    def settled(self):
        until(lambda: not self.state()["turns"])
        return self.entries("end")[-1]


def append(revision, source):
    operations = [{"op": "insert_root", "source": source}]
    return call("edit_plan", revision=revision, operations=operations)


def planned(id, title="", *after):
    criteria = [f"{id} has a check that passes", "Nothing else changes"]
    task = {"id": id, "title": title or id, "goal": f"{title or id}.", "acceptance": criteria}
    return {"op": "add", "task": task | {"dependsOn": after}}


def draft_graph(revision, *operations, graph=0):
    revisions = {"plan_revision": revision, "graph_revision": graph}
    return call("edit_implementation_graph", **revisions, operations=operations)
