"""What a turn never uses is not loaded, and still works for whatever does use it."""

import subprocess
import sys

from support.machine import finish

from atomic_agent.cli.startup import DEFERRED

HEAVY = {"genai_prices", "httpx2", "mcp", "pydantic", "rich", "textual", "tree_sitter", "yaml"}
AFTERWARDS = """
from atomic_agent.cli.startup import load_libraries
load_libraries()

import asyncio, inspect, json, ssl, sys, traceback, urllib.parse
import msgspec, opentelemetry.trace, pyqwest

assert asyncio.sslproto.SSLAgainErrors == (ssl.SSLWantReadError, ssl.SSLSyscallError)
assert asyncio.sslproto.ssl.MemoryBIO is ssl.MemoryBIO
assert opentelemetry.trace.SpanKind.SERVER and json.JSONDecodeError
assert pyqwest.FullResponse(200, pyqwest.Headers(), b"[1]", pyqwest.Headers()).json() == [1]

class Said(msgspec.Struct):
    '''A text.'''

assert msgspec.json.schema(Said)["$defs"]["Said"]["description"] == "A text."
assert urllib.parse.urlsplit("http://[::1]:80/").hostname == "::1"
assert traceback.extract_stack() and inspect.getsource(load_libraries).startswith("def")
assert not [it for it in sys.modules.values() if type(it).__name__ == "_StandIn"]
"""


def test_an_answer_loads_nothing_that_it_does_not_use(machine, server):
    server.script("big", "Hello.")
    machine.env["PYTHONPROFILEIMPORTTIME"] = "1"
    ended = finish(machine.start("run", "--solo", "Hello."))
    loaded = {line.rpartition("|")[2].strip() for line in ended.err.splitlines()}
    assert ended.out == "Hello.\n" and "pyqwest._pyqwest" in loaded
    # A module that is loaded by name is not listed, but those that it imports are.
    inner = tuple(name.partition(".")[0] + "." for name in DEFERRED)
    assert not {name for name in loaded if name in {*HEAVY, *DEFERRED} or name.startswith(inner)}


def test_what_was_put_off_is_the_real_thing_when_it_is_used():
    done = subprocess.run([sys.executable, "-c", AFTERWARDS], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
