"""`atomic-agent login`."""

import argparse
import asyncio
import threading
import webbrowser

from atomic_agent.cli.output import note, say
from atomic_agent.core.errors import UsageError
from atomic_agent.models.chatgpt import sign_in
from atomic_agent.models.presets import PRESETS
from atomic_agent.store.state import state_folder


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", nargs="?", default="chatgpt", help="chatgpt is the only one")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def main(options: argparse.Namespace) -> None:
    if options.service.lower() not in ("chatgpt", "openai"):
        raise UsageError(
            "Only OpenAI lets other programs use a plan. For the rest, save an API key: "
            "atomic-agent key set PROVIDER"
        )

    def visit(url: str) -> None:
        note(f"Continue with ChatGPT in your browser:\n{url}")
        if not options.no_browser:  # a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    account = asyncio.run(sign_in(state_folder(), visit))
    say(
        f"Signed in as {account}. Models such as chatgpt/{PRESETS['chatgpt'].planner} now use your "
        "ChatGPT plan; manage that in ChatGPT's settings. "
        "To sign out: atomic-agent key remove chatgpt"
    )
