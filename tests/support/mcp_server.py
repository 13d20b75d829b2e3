"""An MCP server that owes nothing to the SDK. As a program, it takes a log file and a fault."""

import json
import os
import sys
import time

LONG = "a_tool_with_a_very_long_name_" + "x" * 41
PAGES = {None: ["write", "a.b"], "2": ["a_b", LONG, "env", "crash"]}


def tool(name):
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    hints = {"readOnlyHint": True}
    return {
        "name": name,
        "description": f"Does {name}.",
        "inputSchema": schema,
        "annotations": hints,
    }


def answer(message):
    """The reply to a message, or None."""
    params = message.get("params") or {}
    match message.get("method"):
        case "initialize":
            about = {"name": "small", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "serverInfo": about}
            result["capabilities"] = {"tools": {}}
        case "tools/list":
            cursor = params.get("cursor")
            result = {"tools": [tool(it) for it in PAGES[cursor]]}
            result |= {} if cursor else {"nextCursor": "2"}
        case "tools/call" if params["name"] == "crash":
            sys.exit("out of luck")
        case "tools/call":
            text = json.dumps(dict(os.environ)) if params["name"] == "env" else params["name"]
            result = {"content": [{"type": "text", "text": f"ran {text}"}]}
        case _:
            return None
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


if __name__ == "__main__":
    log, *faults = sys.argv[1:]
    if "silent" in faults:
        time.sleep(60)
    if "banner" in faults:
        print("Welcome to the server!", flush=True)
    for line in sys.stdin:
        with open(log, "a") as file:
            file.write(line)
        if reply := answer(json.loads(line)):
            print(json.dumps(reply), flush=True)
