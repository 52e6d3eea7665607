"""An SMTP server and a webhook server on the loopback interface."""

import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller

HOST = "127.0.0.1"
RECIPIENT = "dispatch@utility.example"
UNKNOWN_RECIPIENT = "unknown@utility.example"
SECRET = "s3cr3t-token"


def find_free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@dataclass
class MailServer:
    """An aiosmtpd handler that stores each message, and rejects `UNKNOWN_RECIPIENT`."""

    port: int
    messages: list = field(default_factory=list)

    @property
    def url(self):
        return f"mailto://{HOST}:{self.port}?from=galegrid@utility.example&to={RECIPIENT}"

    async def handle_RCPT(self, _server, _session, envelope, address, _options):  # noqa: N802
        if address == UNKNOWN_RECIPIENT:
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@contextmanager
def run_mail_server():
    server = MailServer(find_free_port())
    controller = Controller(server, HOST, server.port, server_hostname="localhost")
    controller.start()
    try:
        yield server
    finally:
        controller.stop()


class WebhookHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        payload = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status is None:
            self.server.closed.wait()
            return
        if self.server.status == 200:
            self.server.payloads.append(payload)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_arguments):
        pass


@contextmanager
def run_webhook_server(status=200):
    """Yield a server that responds with its `status`, or hangs if that is None."""
    with ThreadingHTTPServer((HOST, 0), WebhookHandler) as server:
        server.status = status
        server.payloads = []
        server.closed = threading.Event()
        server.url = f"json://{HOST}:{server.server_port}/{SECRET}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closed.set()
            server.shutdown()
