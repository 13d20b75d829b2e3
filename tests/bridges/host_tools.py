"""A host's MCP server. Calling `grow` adds a tool, and each listing is noted in a file."""

import json
import os
import sys

tools = ["read_plan", "grow", *sys.argv[1:]]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0"} | message), flush=True)


for request in map(json.loads, sys.stdin):
    method, params = request.get("method"), request.get("params") or {}
    if method == "initialize":
        result = {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "host", "version": "1"},
        }
    elif method == "tools/list":
        result = {"tools": [{"name": it, "inputSchema": {"type": "object"}} for it in tools]}
        with open(os.environ["LISTINGS"], "a") as file:
            print(*tools, file=file)
    elif method == "tools/call":
        result = {"content": [{"type": "text", "text": f"{params['name']} ran"}]}
        if params["name"] == "grow":
            tools.append("edit_plan")
            send(method="notifications/tools/list_changed")
    else:
        result = {}
    if "id" in request:
        send(id=request["id"], result=result)
