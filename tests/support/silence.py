"""A relay on loopback that can go silent: it keeps its connections open, and passes nothing on."""

import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, url):
        self._port = urlsplit(url).port
        self._door = socket.create_server(("127.0.0.1", 0))
        self.url = url.replace(f":{self._port}", f":{self._door.getsockname()[1]}")
        self.has_swallowed = threading.Event()
        self._is_silent, self._cue = False, None
        self._near, self._far, self._stuck = [], [], set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _end(self._door, *self._near, *self._far)

    @contextmanager
    def silent(self, at=None):
        """From now, or from when a client sends these bytes. What it swallows never arrives."""
        self.has_swallowed.clear()
        self._is_silent, self._cue = at is None, at
        try:
            yield
        finally:
            self._is_silent, self._cue = False, None
            stuck, self._stuck = self._stuck, set()
            _end(*stuck)

    def drop_far_ends(self):
        """As the server does by itself once its keepalives go unanswered."""
        _end(*self._far)

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._door.accept()[0], socket.socket()
                self._near.append(near)
                self._far.append(far)
                far.connect_ex(("127.0.0.1", self._port))
                for source, sink in ((near, far), (far, near)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._copy, args=(source, sink), daemon=True).start()

    def _copy(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if (cue := self._cue) and cue in data:
                    self._is_silent = True
                if self._is_silent:
                    self._stuck |= {source, sink}
                    self.has_swallowed.set()
                else:
                    sink.sendall(data)
        if self._is_silent:
            self._stuck |= {source, sink}
        else:
            _end(source, sink)


def _end(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
