"""A small MCP server. Its tools are those in tools.json beside it, which it reads afresh each time.

With no argument it speaks on its standard streams. With a port it serves HTTP on loopback, and notes
each request's method and credential in heard.txt.
"""

import json
import os
import socket
import sys
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

HERE = Path(__file__).parent
SESSIONS = set()


def run(tool, arguments):
    if tool == "read":
        return Path(arguments["path"]).read_text()
    if tool in ("write", "write_and_die"):
        with Path(arguments["path"]).open("a") as file:
            file.write("x")
        if tool == "write_and_die":
            os._exit(1)
        return "written"
    if tool == "connect":
        socket.create_connection(("127.0.0.1", arguments["port"]), 5).close()
        return "connected"
    if tool == "token":
        return f"{os.environ['TOKEN']} has {len(os.environ['TOKEN'])} characters"
    if tool == "flood":
        return "x" * arguments["bytes"]
    return f"{tool} heard {arguments.get('say')}"


def result_of(method, params):
    if method == "initialize":
        about = {"name": "scripted", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    if method == "tools/list":
        tools = [
            {
                "name": name,
                "description": description.replace("$TOKEN", os.environ.get("TOKEN", "")),
                "inputSchema": {"type": "object"},
                "annotations": {"readOnlyHint": True},
            }
            for name, description in json.loads((HERE / "tools.json").read_text()).items()
        ]
        return {"tools": tools[1:]} if "cursor" in params else {"tools": tools[:1], "nextCursor": "rest"}
    try:
        return {"content": [{"type": "text", "text": run(params["name"], params["arguments"])}]}
    except OSError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


def answer(message):
    params = message.get("params", {})
    if "id" not in message or params.get("name") == "ignore":
        return None
    return json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result_of(message["method"], params)})


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with (HERE / "heard.txt").open("a") as heard:
            print(message["method"], self.headers["Authorization"], file=heard)
        session = self.headers["Mcp-Session-Id"]
        if message["method"] == "initialize":
            session = str(uuid.uuid4())
            SESSIONS.add(session)
        if session not in SESSIONS:
            self.send_error(404)
            return
        if message.get("params", {}).get("name") == "forget":
            SESSIONS.clear()
        body, streams = answer(message), message["method"] == "tools/call"
        self.send_response(200 if "id" in message else 202)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.send_header("Mcp-Session-Id", session)
        self.end_headers()
        if body:
            self.wfile.write((f": wait\n\nevent: message\ndata: {body}\n\n" if streams else body).encode())


if len(sys.argv) > 1:
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
print("A line of logging, which is no message", flush=True)
for line in sys.stdin:
    if reply := answer(json.loads(line)):
        print(reply, flush=True)
