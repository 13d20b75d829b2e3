"""The adapters against real servers, each of which speaks several protocols."""

import contextlib
import os
import shutil
import socket
import subprocess

import pytest
from support import local
from support.bare import Look
from support.machine import until

from atomic_agent.core.errors import ContextOverflow
from atomic_agent.core.log import Log
from atomic_agent.core.messages import Assistant, ToolCall, ToolResult, User
from atomic_agent.core.model import Request, window_of
from atomic_agent.loop.asking import ask
from atomic_agent.loop.budget import Meter
from atomic_agent.models.llama.install import install
from atomic_agent.models.providers import build_model

WINDOW = 1024
TEMPLATE = """<|im_start|>system
{{ .System }}{{ range .Tools }} Tool: {{ .Function.Name }}{{ end }}<|im_end|>
{{ range .Messages }}{{ if ne .Role "system" -}}
<|im_start|>{{ if eq .Role "tool" }}user{{ else }}{{ .Role }}{{ end }}
{{ .Content }}{{ if .ToolCalls }}<tool_call>
{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
{{ end }}</tool_call>{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""


def example(path):
    call = ToolCall(f"call_{path[0]}", "look", f'{{"path": "{path}"}}')
    return [
        User(f"Look at {path}"),
        Assistant("", (call,)),
        ToolResult(call, "ok"),
        Assistant("Ok."),
    ]


EXAMPLE = [*example("x.txt"), *example("y.txt"), *example("z.txt"), User("Look at b.txt")]


@pytest.fixture(scope="module")
def weights():
    with local.scratch() as machine:
        pulled = machine.cli("models", "pull", local.MODEL)
        assert pulled.code == 0, pulled.err
    return local.store() / "models" / "smollm2-360m.gguf"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command, env, folder, sign):
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
    try:
        until(lambda: sign in (folder / "log").read_text(errors="replace"), 120)
        yield
    finally:
        process.terminate()
        process.wait()


async def converse(kind, url):
    model = build_model("real/smol", kind=kind, base_url=url, context=WINDOW * (kind == "ollama"))

    async def say(messages, tools=()):
        request = Request("Be brief.", messages, tools, max_output=60, temperature=0)
        return await ask(model, request, Log(), Meter())

    try:
        answer = await say([User("What is the capital of France?")])
        assert "Paris" in answer.message.text
        assert (answer.usage.estimated, answer.cost_usd) == (False, 0)
        reply = (await say(EXAMPLE, [Look.spec])).message
        assert [(it.name, "b.txt" in it.arguments) for it in reply.calls] == [("look", True)], reply
        if kind in ("ollama", "llama.cpp", "openai-compatible"):
            assert await window_of(model) == WINDOW
            assert any("smol" in name for name in await model.listed())
        if kind in ("ollama", "llama.cpp"):
            with pytest.raises(ContextOverflow):
                await say([User("one two three " * 600)])
    finally:
        await model.close()


@pytest.mark.skipif(not shutil.which("ollama"), reason="ollama is not installed")
async def test_ollama(weights, tmp_path):
    host = f"127.0.0.1:{free_port()}"
    env = {"HOME": str(tmp_path), "PATH": os.defpath, "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_CONTEXT_LENGTH"] = str(WINDOW)
    recipe = f'FROM {weights}\nTEMPLATE """{TEMPLATE}"""\nPARAMETER stop "<|im_end|>"'
    recipe += "\nPARAMETER num_thread 1"  # more only get in each other's way on a busy machine
    (tmp_path / "Modelfile").write_text(recipe)
    program = shutil.which("ollama")
    with running([program, "serve"], env, tmp_path, "Listening on"):
        subprocess.run([program, "create", "smol"], env=env, cwd=tmp_path, check=True)
        for kind in ("ollama", "openai-compatible", "openai", "anthropic"):
            await converse(kind, f"http://{host}/v1")
    shutil.rmtree(tmp_path / ".ollama")


async def test_llama_cpp(weights, tmp_path, monkeypatch):
    monkeypatch.setenv("ATOMIC_AGENT_LLAMA_RELEASES", "")
    program, port = await install(str(local.store()), Log()), str(free_port())
    command = [program, "-m", weights, "--host", "127.0.0.1", "--port", port, "-c", str(WINDOW)]
    command += ["-np", "1", "-t", "1", "--jinja"]
    with running(command, {"HOME": str(tmp_path)}, tmp_path, "all slots are idle"):
        for kind in ("llama.cpp", "openai-compatible", "openai", "anthropic"):
            await converse(kind, f"http://127.0.0.1:{port}/v1")
