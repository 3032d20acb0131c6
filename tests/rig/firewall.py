"""A proxy that can lose track of its connections, as a firewall or a load balancer does."""

import contextlib

from rig.proxy import Proxy, hang_up


class Firewall(Proxy):
    forgotten = frozenset()
    swallowing = None

    def forget(self):
        """Open connections fall silent for good, and neither end is told. New ones work."""
        with self.lock:
            self.forgotten = self.forgotten | self.sockets

    def swallow(self, text):
        """Forget the first connection that carries these bytes, as they are about to pass."""
        self.swallowing = text

    def forward(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                if self.swallowing and self.swallowing in data:
                    self.swallowing, self.forgotten = None, self.forgotten | {source, sink}
                if source not in self.forgotten:
                    sink.sendall(data)
        if source not in self.forgotten:
            hang_up(source, sink)
