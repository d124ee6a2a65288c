"""A webhook and a mail server on loopback. Use with `pytest_plugins = ["tests.notices.inboxes"]`.

PYTEST_DONT_REWRITE: tests import this before pytest loads it as a plugin.
"""

import json
import threading
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller

from tests.needs import free_port


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        self.heard, self.status = [], 200
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                told, status = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), hook.status
                self.send_response_only(status)
                self.end_headers()
                if status == 200:
                    hook.heard.append(told | {"path": self.path})

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self.server_port}/hook"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def titles(self):
        return [told["title"] for told in self.heard]


class Mailbox:
    """It knows every address but those that begin with `gone`."""

    def __init__(self):
        self.heard, self.port = [], free_port()

    def url(self, to="desk@example.org"):
        return f"mailto://127.0.0.1:{self.port}?from=monitor@example.org&to={to}"

    def titles(self):
        return [mail["Subject"] for mail in self.heard]

    async def handle_RCPT(self, _server, _session, envelope, address, _options):
        if address.startswith("gone"):
            return "550 no such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):
        self.heard.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture
def webhook():
    with Webhook() as hook:
        yield hook
        hook.shutdown()


@pytest.fixture
def mailbox():
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=box.port, ready_timeout=60)
    server.start()
    yield box
    server.stop()
