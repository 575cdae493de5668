"""Receivers of notices, on loopback."""

import json
import socket
import ssl
import subprocess
import threading
import time
from base64 import b64encode
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

SECRET = "whsec_" + b64encode(bytes(range(32))).decode()


def eventually(probe, seconds=30):
    """The first true answer."""
    deadline = time.monotonic() + seconds
    while not (answer := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


class Receiver(ThreadingHTTPServer):
    """Keeps each request in `asked`, and those that it answered with 200 in `taken`.

    Clear `awake` to stall it. Once it has taken `room` requests, it answers 429.
    """

    daemon_threads, room = True, 10**9

    def __init__(self, status=200, location=None, tls_in=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status, self.location, self.asked, self.taken = status, location, [], []
        self.awake = threading.Event()
        self.awake.set()
        self.url = f"http://127.0.0.1:{self.server_port}/hook-path"
        if tls_in:
            pem = tls_in / "receiver.pem"
            make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=receiver -days 1"
            subprocess.run([*make.split(), "-keyout", pem, "-out", pem], check=True, capture_output=True)
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(pem)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def destination(self, name="hook", **more):
        return {"name": name, "webhook": self.url, "secret": SECRET, **more}

    def notices(self, count, secret=SECRET):
        """The payloads, once there are so many, each checked by the Standard Webhooks library."""
        eventually(lambda: len(self.taken) >= count)
        return [Webhook(secret).verify(body, headers) for headers, body in self.taken]

    def first_arrivals(self):
        return list({headers["webhook-id"]: json.loads(body) for headers, body in list(self.taken)}.values())

    def __exit__(self, *_):
        self.awake.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def do_POST(self):
        server, length = self.server, int(self.headers["content-length"])
        request = dict(self.headers), self.rfile.read(length)
        if len(request[1]) < length:  # The sender was killed.
            return
        server.asked.append(request)
        server.awake.wait()
        if (status := server.status if len(server.taken) < server.room else 429) == 200:
            server.taken.append(request)
        self.send_response(status)
        if server.location:
            self.send_header("location", server.location)
        self.send_header("content-length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class MailServer:
    """An SMTP server that keeps what it is sent."""

    def __enter__(self):
        self.mails, port = [], free_port()
        self._controller = Controller(self, "127.0.0.1", port, server_hostname="localhost")
        self._controller.start()
        self.url = f"mailto://127.0.0.1:{port}?from=ledger@example.com&to=approvers@example.com"
        return self

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"

    def __exit__(self, *_):
        self._controller.stop()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
