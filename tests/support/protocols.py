"""Bare clients for `acp` and `serve`, which can send what the official ones would not."""

import itertools
import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

from support.machine import finish


class Acp:
    """It allows whatever it is asked. `heard` has all that the agent sent."""

    def __init__(self, machine, *flags):
        self.process = machine.start("acp", *flags)
        self.heard = []
        self.choice = 0  # which of a card's options it takes
        self.session = None
        self._folder = {"cwd": str(machine.project), "mcpServers": []}
        self._ids = itertools.count(1)
        self.ask("initialize", protocolVersion=1)

    def send(self, message):
        print(json.dumps({"jsonrpc": "2.0"} | message), file=self.process.stdin, flush=True)

    def reply(self):
        for message in map(json.loads, self.process.stdout):
            self.heard.append(message)
            if "method" not in message:
                return message
            if "id" in message:
                outcome = {
                    "outcome": "selected",
                    "optionId": message["params"]["options"][self.choice]["optionId"],
                }
                self.send({"id": message["id"], "result": {"outcome": outcome}})
        raise AssertionError(self.process.stderr.read())

    def ask(self, method, **params):
        self.send({"id": (number := next(self._ids)), "method": method, "params": params})
        reply = self.reply()
        assert reply["id"] == number, reply
        return reply.get("result", reply.get("error"))

    def open(self, how="new", **params):
        result = self.ask(f"session/{how}", **self._folder | params)
        self.session = result.get("sessionId", params.get("sessionId"))
        return result

    def turn(self, text, *blocks):
        prompt = [{"type": "text", "text": text}, *blocks]
        return self.ask("session/prompt", sessionId=self.session, prompt=prompt)

    def close(self):
        return finish(self.process)


class Api:
    def __init__(self, machine, *flags, key="sesame-5Fk27dQ90a"):
        env = machine.env | {"ATOMIC_AGENT_API_KEY": key}
        self.process = machine.start("serve", "--port", "0", *flags, env=env)
        self.key = key
        self._http = HTTPConnection(urlsplit(self.process.stdout.readline()).netloc)

    def turn(self, text, earlier=(), session=None, **more):
        """The status and the body."""
        body = {"messages": [*earlier, {"role": "user", "content": text}]} | more
        headers = {"authorization": f"Bearer {self.key}", "x-atomic-session-id": session or ""}
        self._http.request("POST", "/v1/chat/completions", json.dumps(body).encode(), headers)
        response = self._http.getresponse()
        return response.status, response.read().decode()

    def close(self):
        self._http.close()
        self.process.terminate()
        return finish(self.process)
