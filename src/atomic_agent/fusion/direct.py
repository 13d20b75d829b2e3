"""The executor for models too small for tools: each file is shown, and written back whole."""

import re

from atomic_agent.core.errors import ToolError
from atomic_agent.core.messages import User
from atomic_agent.core.model import Model, Request
from atomic_agent.fusion.roles import Assignment, Desk
from atomic_agent.fusion.scope import WILD
from atomic_agent.loop.asking import ask

SYSTEM = "You edit one file. Reply with the whole new file in one code block, and nothing else."
GRAMMAR = r'''root ::= "```" [a-z]* "\n" line* "```"
line ::= ([^`\n] [^\n]*)? "\n"'''
BLOCK = re.compile(r"^(`{3,})[^\n]*\n(.*)^\1", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(r"\b(?:def|class|function|func|fn|struct)\s+(\w+)")
SIZE_LIMIT = 32_000


async def rewrite(model: Model, assignment: Assignment, desk: Desk) -> str:
    task = assignment.task
    for path in (it for it in task.files or () if not WILD.search(it)):
        old = await desk.read(path, SIZE_LIMIT) or ""
        prompt = [
            f"Request: {assignment.request}",
            assignment.notes,
            assignment.feedback and f"Failing now:\n{assignment.feedback}",
            f"{path}:\n```\n{old}```",
            f"Change: {task.goal}",
        ]
        request = Request(SYSTEM, [User("\n\n".join(filter(None, prompt)))], grammar=GRAMMAR)
        reply = await ask(model, request, desk.log, desk.meter)
        block = BLOCK.search(reply.message.text)
        if not block or reply.stop != "end":
            raise ToolError(f"The reply did not hold the whole of {path} in a code block.")
        wanted = f"{assignment.request} {task.goal}"
        gone = set(DEFINITION.findall(old)) - set(DEFINITION.findall(block[2]))
        if lost := sorted(gone - set(re.findall(r"\w+", wanted))):
            raise ToolError(f"The new {path} left out {', '.join(lost)}. Keep the rest as it is.")
        await desk.write(path, block[2])
    return ""
