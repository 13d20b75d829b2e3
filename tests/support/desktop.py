"""The desktop app, started as a user starts it, and a Fusion turn to show in it."""

import json
import signal
import sys
from urllib.parse import parse_qs, urlsplit

import httpx
import psutil

from support.machine import finish
from support.scripted import by_task, delegate, task, write

PROJECT = {
    "cart.py": '"""A shopping cart."""\n\n\ndef total(prices):\n    return 0\n',
    "check_cart.py": "from cart import total\n\nassert total([2, 3]) == 5\n",
}
CART = '"""A shopping cart."""\n\n\ndef total(prices):\n    return sum(prices)\n'
RECEIPT = 'from cart import total\n\n\ndef receipt(prices):\n    return f"{total(prices):.2f}"\n'


def first_frame(http, path):
    """All that a page is sent when it connects."""
    with http.stream("GET", path) as reply:
        frame = next(it for it in reply.iter_lines() if it.startswith("data: "))
    return json.loads(frame.removeprefix("data: "))["put"]


class Desktop:
    def __init__(self, machine, *flags, **more):
        self.process = machine.start("desktop", *flags, **more)
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        parts = urlsplit(self.url)
        self.origin, self.secret = f"http://{parts.netloc}", parse_qs(parts.query)["token"][0]
        self.http = httpx.Client(base_url=self.origin, trust_env=False, timeout=60)

    def post(self, route, /, **body):
        return self.http.post(f"/{self.secret}/{route}", json=body)

    def call(self, route, /, **body):
        reply = self.post(route, **body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def state(self, conversation=""):
        return first_frame(self.http, f"/{self.secret}/state?conversation={conversation}")

    def databases(self):
        """How many connections it has to the conversations' store."""
        files = psutil.Process(self.process.pid).open_files()
        return sum(it.path.endswith("sessions.sqlite-wal") for it in files)

    def close(self):
        self.http.close()
        if not self.process.stdout.closed:
            self.process.send_signal(signal.SIGTERM)
            ended = finish(self.process)
            assert ended.code == 0 or sys.platform == "win32", ended.err  # which just kills it


def fusion_turn(machine):
    """Two tasks, the second after the first, and a check that fails until the first is done."""
    machine.put(PROJECT)
    cart = task("cart", ["cart.py"], checks=["python -B check_cart.py"])
    receipt = task("receipt", ["receipt.py"], after=["cart"])
    machine.server.script("big", delegate(cart, receipt, final=True))
    machine.server.scripts["small"] = by_task(
        cart=[write("cart.py", CART)], receipt=[write("receipt.py", RECEIPT)]
    )


def editor(page):
    return page.get_by_role("textbox", name="Message", exact=True)


def send(page, text):
    editor(page).fill(text)
    editor(page).press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)
