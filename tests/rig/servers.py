"""Throwaway database servers on loopback, with one interface.

    with SERVERS["postgres"]() as server, server.database() as url:
        server.crash()      # or stop(), which is orderly
        server.start()      # the same port and the same data

Set TENURE_TEST_POSTGRES or TENURE_TEST_MONGODB to a major version to run on another one.
"""

import contextlib
import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

from rig import reaper
from rig.binaries import programs
from rig.process import Process
from rig.waiting import wait_until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A folder of databases. With `durable=False` commits survive a server's crash, but not the machine's."""

    parent = None

    def __init__(self, *, durable=False):
        self.durable = durable

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix=f"tenure-{type(self).__name__.lower()}-", dir=self.parent))
        reaper.watch(str(self.folder))
        try:
            self.open()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        reaper.forget(str(self.folder))

    def open(self):
        """Get ready to make databases."""

    def close(self):
        """Release what `open` took."""

    @contextlib.contextmanager
    def database(self):
        """Give the URL of a new, empty database, and drop it afterwards."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        try:
            yield self.create(name)
        finally:
            self.drop(name)


class Sqlite(Server):
    def create(self, name):
        (self.folder / name).mkdir()
        return f"sqlite:///{self.folder / name / 'jobs.db'}"

    def drop(self, name):
        shutil.rmtree(self.folder / name, ignore_errors=True)


class Daemon(Server):
    """A server with a process and a port. `client()` is an administrator's connection to it."""

    process = None

    def open(self):
        self.port = free_port()
        self.prepare()
        self.start()

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Start the server, and return once it takes writes."""
        self.process = self.launch()
        wait_until(lambda: not self.running or self.ready(), timeout=90)
        if not self.running:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{self.process.output[-4000:]}")

    def stop(self):
        """Shut down in good order, ending every connection."""
        self.process.send_signal(signal.SIGINT)
        self.process.wait(60)
        self.process.close()

    def crash(self):
        """End at once, with no checkpoint, so that the next start recovers from the log."""
        if self.process:
            self.process.close()

    close = crash


class Postgres(Daemon):
    def prepare(self):
        self.bin = programs("postgresql", os.environ.get("TENURE_TEST_POSTGRES", "18"))
        self.options = {"cwd": self.folder, "env": {"LC_ALL": "C", "PATH": os.defpath}}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.password = uuid.uuid4().hex  # other users of this machine can reach the port
        secret = self.folder / "password"
        secret.write_text(self.password)
        secret.chmod(0o644)
        flags = ["-U", "postgres", "-A", "password", f"--pwfile={secret}", "-E", "UTF8", "--no-sync"]
        done = subprocess.run([self.bin / "initdb", *flags, "data"], capture_output=True, **self.options)
        if done.returncode:
            raise RuntimeError(f"initdb failed:\n{done.stderr.decode()}")

    @property
    def parent(self):
        return "/tmp" if os.geteuid() == 0 else None  # root's TMPDIR may be closed to `nobody`

    def launch(self):
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "max_connections": 300,
            "dynamic_shared_memory_type": "mmap",  # in the data folder, so that nothing outlives it
        }
        if not self.durable:
            settings |= {"fsync": "off", "full_page_writes": "off"}
        command = [self.bin / "postgres", "-D", "data", *(f"--{k}={v}" for k, v in settings.items())]
        # SIGQUIT is PostgreSQL's own crash. SIGKILL would leak its shared memory.
        return Process(command, self.folder / "log", last_signal=signal.SIGQUIT, **self.options)

    def url(self, name):
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{name}"

    def client(self):
        import psycopg

        return psycopg.connect(self.url("postgres"), autocommit=True, connect_timeout=10)

    def ready(self):
        import psycopg

        try:
            self.client().close()
        except psycopg.OperationalError:
            return False
        return True

    def create(self, name):
        with self.client() as client:
            client.execute(f"create database {name}")
        return self.url(name)

    def drop(self, name):
        if self.running:
            with self.client() as client:
                client.execute(f"drop database if exists {name} with (force)")


class Mongodb(Daemon):
    """A replica set of one node or, with `standalone=True`, a server that is in none."""

    def __init__(self, *, durable=False, standalone=False):
        super().__init__(durable=durable)
        self.standalone = standalone

    def prepare(self):
        self.bin = programs("mongodb", os.environ.get("TENURE_TEST_MONGODB", "8"))

    def launch(self):
        command = [
            self.bin / "mongod",
            "--dbpath",
            self.folder,
            "--bind_ip",
            "127.0.0.1",
            "--port",
            self.port,
        ]
        command += ["--nounixsocket", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        if not self.standalone:
            command += ["--replSet", "rig", "--oplogSize", 512]
        if not self.durable:
            command += ["--wiredTigerCacheSizeGB", 0.5, "--setParameter", "enableTestCommands=1"]
            command += ["--setParameter", "shutdownTimeoutMillisForSignaledShutdown=0"]
        return Process(command, self.folder / "log")

    def url(self, name):
        # Without directConnection a client would learn the node's own address, and go around a proxy.
        return f"mongodb://127.0.0.1:{self.port}/{name}?directConnection=true"

    def client(self):
        import pymongo

        return pymongo.MongoClient(self.url("admin"), serverSelectionTimeoutMS=10_000)

    def ready(self):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", self.port)):
                return False
        with self.client() as client:
            hello = client.admin.command("hello")
            initiated = self.folder / "initiated"
            if not self.standalone and not initiated.exists():
                members = [{"_id": 0, "host": f"127.0.0.1:{self.port}"}]
                client.admin.command("replSetInitiate", {"_id": "rig", "members": members})
                initiated.touch()
            return hello["isWritablePrimary"]

    def create(self, name):
        return self.url(name)

    def drop(self, name):
        if self.running:
            with self.client() as client:
                # A killed worker's open transaction would hold the drop up for over a minute.
                client.admin.command("killAllSessions", [])
                client.drop_database(name)


SERVERS = {"sqlite": Sqlite, "postgres": Postgres, "mongodb": Mongodb}
