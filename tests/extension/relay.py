"""Stands between the module and the real server on loopback, to see, hold up and spoil what passes."""

import json
import threading
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Passed:
    method: str
    path: str
    headers: dict
    body: bytes


class Relay(ThreadingHTTPServer):
    def __init__(self, url, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.upstream, self.url = url.removeprefix("http://"), f"http://127.0.0.1:{self.server_port}"
        self.passed, self.gate = [], threading.Event()
        self.answer = None  # a status, headers and body to give in the server's place, or "hang up"
        self.gate.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.gate.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that cancels hangs up."""

    def ask_server(self, method, path, body=None, headers=None):
        connection = HTTPConnection(self.upstream)
        connection.request(method, path, body, headers or {})
        with connection.getresponse() as reply:
            return reply.status, dict(reply.getheaders()), reply.read()

    def count(self, method):
        return sum(one.method == method for one in self.passed)

    def previews(self):
        return [json.loads(one.body) for one in self.passed if one.path.endswith("/preview")]

    def sessions(self):
        return {"/".join(one.path.split("/")[:3]) for one in self.passed if one.method == "POST"}

    def end_sessions(self):
        """What a restart or an idle hour does."""
        for session in self.sessions():
            self.ask_server("DELETE", session)


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        relay, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        relay.passed.append(Passed(self.command, self.path, dict(self.headers), body))
        answer = relay.answer or relay.ask_server(self.command, self.path, body, dict(self.headers))
        relay.gate.wait()
        if answer != "hang up":
            self.send_response_only(answer[0])
            for name, value in answer[1].items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer[2])

    do_GET = do_PUT = do_POST = do_DELETE = relay
