"""A Bot API on loopback, as strict as Telegram about a message's length and entities."""

import contextlib
import itertools
import json
import threading
import time
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from support.machine import until

TOKEN = "123456789:scratch-token-of-a-test"
OWNER, STRANGER = 1001, 6666


class BotApi:
    def __init__(self):
        self.calls = []  # (method, fields), of those that succeeded
        self.refuse = lambda method, fields: None  # may return (code, description, parameters)
        self.files = {}
        self._updates = []
        self._ids = itertools.count(1)
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.api = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._http.shutdown()
        self._http.server_close()

    def sent(self, method="sendMessage"):
        return [fields for name, fields in self.calls if name == method]

    def awaited(self, words):
        """The latest message with these words, once there is one."""
        return until(lambda: [it for it in self.sent() if words in it["text"]])[-1]

    def write(self, text, user=OWNER, chat=None, **more):
        message = self._message(chat or user) | {"from": _user(user), "text": text} | more
        self._updates.append({"update_id": next(self._ids), "message": message})

    def press(self, message, label, user=OWNER):
        rows = json.loads(message["reply_markup"])["inline_keyboard"]
        (data,) = [it["callback_data"] for row in rows for it in row if it["text"] == label]
        query = {"id": "1", "from": _user(user), "chat_instance": "1", "data": data}
        query["message"] = self._message(int(message["chat_id"]))
        self._updates.append({"update_id": next(self._ids), "callback_query": query})

    def answer(self, method, fields):
        if method == "getUpdates":
            offset = int(fields.get("offset", 0))
            for confirmed in [it for it in self._updates if it["update_id"] < offset]:
                self._updates.remove(confirmed)
            time.sleep(0 if self._updates else 0.05)
            return list(self._updates)
        self.calls.append((method, fields))
        if method == "getMe":
            return _user(1) | {"is_bot": True, "username": "scratch_bot"}
        if method == "getFile":
            return {"file_id": "1", "file_unique_id": "1", "file_path": fields["file_id"]}
        if method in ("sendMessage", "sendDocument"):
            return self._message(int(fields["chat_id"]))
        return True

    def _message(self, chat):
        place = {"id": chat, "type": "private" if chat > 0 else "group"}
        return {"message_id": next(self._ids), "date": int(time.time()), "chat": place}


def _user(id):
    return {"id": id, "is_bot": False, "first_name": "Someone"}


def _invalid(method, fields):
    if method == "sendMessage":
        size = len(fields["text"].encode("utf-16-le")) // 2
        ends = [it["offset"] + it["length"] for it in json.loads(fields.get("entities", "[]"))]
        if not fields["text"].strip() or size > 4096 or max(ends, default=0) > size:
            return 400, "Bad Request: the message is empty, too long, or shorter than an entity", {}
    return None


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._reply(200, self.server.api.files[self.path.rpartition("/")[2]])

    def do_POST(self):
        api, (_, bot, method) = self.server.api, self.path.split("/")
        body, kind = (
            self.rfile.read(int(self.headers["content-length"])),
            self.headers["content-type"],
        )
        if "multipart" in (kind or ""):
            parts = message_from_bytes(f"content-type: {kind}\n\n".encode() + body).get_payload()
            fields = {
                it.get_param("name", header="content-disposition"): it.get_payload() for it in parts
            }
        else:
            fields = dict(parse_qsl(body.decode()))
        refusal = (401, "Unauthorized", {}) if bot != f"bot{TOKEN}" else None
        if refusal := refusal or _invalid(method, fields) or api.refuse(method, fields):
            code, description, parameters = refusal
            answer = {"ok": False, "description": description, "parameters": parameters}
        else:
            code, answer = 200, {"ok": True, "result": api.answer(method, fields)}
        self._reply(code, json.dumps(answer).encode())

    def _reply(self, code, body):
        with contextlib.suppress(OSError):
            self.send_response(code)
            self.end_headers()
            self.wfile.write(body)
