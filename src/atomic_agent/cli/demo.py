"""`atomic-agent demo`: an ordinary Fusion turn, on a scratch project with a failing test."""

import argparse
import asyncio
import os
import shlex
import sys
import tempfile
from pathlib import Path

from atomic_agent.cli.options import json_option
from atomic_agent.cli.output import note
from atomic_agent.cli.run import exit_code, turn
from atomic_agent.core.log import Log
from atomic_agent.models import registry
from atomic_agent.models.llama.catalog import SMALLEST
from atomic_agent.store.config import NamedCheck, load_config
from atomic_agent.store.state import state_folder
from atomic_agent.workspace.diff import unified

REQUEST = "The receipt is too cheap: subtotal ignores the quantity. Multiply each price by it."
PROJECT = {
    "cart.py": '''\
def count(items):
    """How many things are in the cart."""
    return sum(item["quantity"] for item in items)


def subtotal(items):
    """What the items cost before shipping."""
    return sum(item["price"] for item in items)
''',
    "checkout.py": """\
from cart import count, subtotal


def shipping(items):
    return 0 if subtotal(items) >= 50 else 5


def summary(items):
    return f"{count(items)} items: ${subtotal(items) + shipping(items)}"
""",
    "test_shop.py": """\
import unittest

from cart import subtotal
from checkout import summary


class ShopTest(unittest.TestCase):
    def test_subtotal(self):
        self.assertEqual(subtotal([{"price": 4, "quantity": 3}]), 12)

    def test_summary(self):
        items = [{"price": 20, "quantity": 2}, {"price": 5, "quantity": 3}]
        self.assertEqual(summary(items), "5 items: $55")
""",
}


def arguments(parser: argparse.ArgumentParser) -> None:
    json_option(parser, "print one event a line, the last being turn.finished")


def main(options: argparse.Namespace) -> int:
    model, workers = _models(state_folder())
    folder = Path(tempfile.mkdtemp(prefix="atomic-agent-demo-"))
    for name, text in PROJECT.items():
        (folder / name).write_text(text)
    note(f"Project: {folder}\nRequest: {REQUEST}\n{model} plans, and {', '.join(workers)} writes.")
    test = NamedCheck(f"{shlex.quote(os.path.realpath(sys.executable))} -B -m unittest")
    settings = {"workspace": folder, "model": model, "workers": workers, "mode": "auto"}
    result = asyncio.run(turn(REQUEST, settings | {"checks": {"test": test}}, options.json))
    for name in [] if options.json else result.files:
        old = PROJECT[name].encode() if name in PROJECT else None
        new = (folder / name).read_bytes() if (folder / name).exists() else None
        note(f"\n{unified(name, old, new)}")
    return exit_code(result)


def _models(state: str) -> tuple[str, list[str]]:
    """The user's own, but no large download that they did not ask for."""
    config = load_config(state)
    model, workers = registry.choose(config, None, None, state, Log())
    asked = (config.model, *(config.workers or ()))
    model, *others = [
        f"local/{SMALLEST}" if ref.startswith("local/") and ref not in asked else ref
        for ref in (model, *workers)
    ]
    return model, others or [model]
