"""A loopback TCP proxy that breaks the network between a client and its database."""

import contextlib
import socket
import threading
from urllib.parse import urlsplit


class Proxy:
    """Connect to `proxy.url` in place of `url`, then `drop()`, `refuse()`, `stall()` and `restore()`.

    `connections` counts the attempts to connect, refused ones too, which shows a busy reconnect loop.
    """

    def __init__(self, url):
        self.target = ("127.0.0.1", urlsplit(url).port)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = self.listener.getsockname()
        self.url = url.replace(f":{self.target[1]}/", f":{self.address[1]}/", 1)
        self.connections = 0
        self.refusing = self.closed = False
        self.sockets = set()
        self.lock = threading.Lock()
        self.flowing = threading.Event()
        self.flowing.set()
        self.acceptor = threading.Thread(target=self.accept, daemon=True)
        self.acceptor.start()

    def drop(self):
        """End every open connection. New ones still work."""
        with self.lock:
            hang_up(*self.sockets)

    def refuse(self):
        """End new connections at once. Open ones still work, so a full outage is this and then `drop()`."""
        self.refusing = True

    def stall(self):
        """Forward nothing, in either direction, but keep every socket open and accept new ones."""
        self.flowing.clear()

    def restore(self):
        """Undo `refuse()` and `stall()`. What a stall held back is then delivered."""
        self.refusing = False
        self.flowing.set()

    def close(self):
        self.closed = True
        socket.create_connection(self.address).close()  # closing a socket does not wake its accept()
        self.acceptor.join()
        self.listener.close()
        self.drop()
        self.flowing.set()

    def accept(self):
        while True:
            client, _ = self.listener.accept()
            if self.closed:
                client.close()
                return
            self.connections += 1
            threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client, socket.socket() as server:
            with self.lock:
                if self.refusing or self.closed or server.connect_ex(self.target):
                    return
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.sockets |= {client, server}
            replies = threading.Thread(target=self.forward, args=(server, client), daemon=True)
            replies.start()
            self.forward(client, server)
            replies.join()
            with self.lock:
                self.sockets -= {client, server}

    def forward(self, source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                self.flowing.wait()
                sink.sendall(data)
        self.flowing.wait()  # a stall hides a hang-up too
        hang_up(source, sink)


def hang_up(*ends):
    for end in ends:
        with contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
