"""A TCP relay on loopback that loses chosen replies."""

import select
import socket
import threading
from contextlib import suppress


class Relay:
    """Passes bytes to and from a port. Where `loses(reply)` is true it drops the reply, and hangs up on both sides."""

    def __init__(self, port, loses):
        self._target, self._loses = port, loses
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.cuts = self._listener.getsockname()[1], 0

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._pass_on, args=(self._listener.accept()[0],), daemon=True).start()

    def _pass_on(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._target)) as server:
            for side in client, server:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                side = select.select([client, server], [], [])[0][0]
                if not (data := side.recv(65_536)):
                    return
                if side is server and self._loses(data):
                    self.cuts += 1
                    return
                (client if side is server else server).sendall(data)


def every(nth, marker):
    """Choose each nth reply that holds the marker."""
    seen = 0

    def loses(reply):
        nonlocal seen
        seen += marker in reply
        return marker in reply and seen % nth == 0

    return loses


def port_of(url):
    return int(url.rpartition(":")[2])
