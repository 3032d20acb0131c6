"""PgBouncer in front of a `rig.servers.Postgres`, with its default settings but for the pool's mode."""

import fcntl
import os
import shutil
import socket
import subprocess

from rig.binaries import cache_folder
from rig.process import Process
from rig.servers import Daemon


def program():
    """The path of PgBouncer, and the environment that it needs."""
    if installed := shutil.which("pgbouncer", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"])):
        return installed, {}
    if not shutil.which("apt-get"):
        raise RuntimeError("These tests need PgBouncer on the PATH. On macOS, run: brew install pgbouncer")
    prefix = cache_folder() / "pgbouncer"
    prefix.mkdir(parents=True, exist_ok=True)
    with (prefix / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "installed").exists():
            unpack(prefix)
            (prefix / "installed").touch()
    libraries = [*prefix.glob("usr/lib/*-linux-*"), *prefix.glob("lib/*-linux-*")]
    return prefix / "usr/sbin/pgbouncer", {"LD_LIBRARY_PATH": os.pathsep.join(map(str, libraries))}


def unpack(prefix):
    """conda-forge has no PgBouncer. This takes the system's package, needs no root and installs nothing."""
    apt = prefix / "apt"
    for folder in ("lists", "archives"):
        (apt / folder / "partial").mkdir(parents=True, exist_ok=True)
    private = ["-o", f"Dir::State::Lists={apt}/lists", "-o", f"Dir::Cache={apt}", "-o", "Debug::NoLocking=1"]
    for action in (["update"], ["install", "--download-only", "--no-install-recommends", "-y", "pgbouncer"]):
        subprocess.run(["apt-get", "-qq", *private, *action], check=True)
    for package in apt.glob("archives/*.deb"):
        subprocess.run(["dpkg-deb", "--extract", package, prefix], umask=0o022, check=True)
    shutil.rmtree(apt)


class PgBouncer(Daemon):
    def __init__(self, postgres, mode="transaction"):
        super().__init__()
        self.postgres, self.mode, self.parent = postgres, mode, postgres.parent

    def prepare(self):
        (self.folder / "users").write_text(f'"postgres" "{self.postgres.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = plain\nauth_file = users\npool_mode = {self.mode}\n"
        )
        if "user" in self.postgres.options:  # it too refuses to run as root
            for path in (self.folder, *self.folder.iterdir()):
                shutil.chown(path, self.postgres.options["user"])

    def launch(self):
        path, env = program()
        options = self.postgres.options | {"cwd": self.folder, "env": env}
        return Process([path, "pgbouncer.ini"], self.folder / "log", **options)

    def ready(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.port))

    def through(self, url):
        return url.replace(f":{self.postgres.port}/", f":{self.port}/")
