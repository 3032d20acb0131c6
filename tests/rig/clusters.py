"""Several servers that act as one, with the interface of `rig.servers`, and a `fail_over()`."""

import contextlib
import shutil
import signal
import socket

from rig.servers import Mongodb, Postgres
from rig.waiting import wait_until


class Standby(Postgres):
    """Follows a copy of a primary that is stopped."""

    def __init__(self, primary):
        super().__init__()
        self.primary = primary

    def prepare(self):
        primary, data = self.primary, self.folder / "data"
        self.bin, self.password = primary.bin, primary.password
        self.options = primary.options | {"cwd": self.folder}
        shutil.copytree(primary.folder / "data", data)
        (data / "standby.signal").touch()
        (data / "postgresql.auto.conf").write_text(f"primary_conninfo = '{primary.url('postgres')}'\n")
        if "user" in self.options:
            for path in (self.folder, *self.folder.rglob("*")):
                shutil.chown(path, self.options["user"], self.options["group"])


class PostgresPair:
    """A primary that acknowledges a commit only once its standby has it."""

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.primary = stack.enter_context(Postgres())
            with self.primary.client() as client:
                client.execute("create database jobs")
                client.execute("alter system set synchronous_standby_names = '*'")
            self.primary.stop()
            self.standby = stack.enter_context(Standby(self.primary))
            self.primary.start()
            with self.primary.client() as client:
                in_step = "select from pg_stat_replication where sync_state = 'sync'"
                wait_until(lambda: client.execute(in_step).rowcount, timeout=60)
            self.stack = stack.pop_all()
        # The standby comes first, so that a client has to pass over a server that takes no writes.
        self.url = self.primary.url("jobs").replace("@", f"@127.0.0.1:{self.standby.port},")
        return self

    def __exit__(self, *error):
        self.stack.close()

    def fail_over(self):
        self.primary.crash()
        with self.standby.client() as client:
            assert client.execute("select pg_promote()").fetchone() == (True,)


class Member(Mongodb):
    """A node that waits to be made part of a replica set."""

    def ready(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.port))

    def hello(self):
        with self.client() as client:
            return client.admin.command("hello")


class ReplicaSet:
    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.members = [stack.enter_context(Member()) for _ in range(3)]
            hosts = [f"127.0.0.1:{member.port}" for member in self.members]
            config = {
                "_id": "rig",
                "members": [{"_id": number, "host": host} for number, host in enumerate(hosts)],
                "settings": {"electionTimeoutMillis": 2000, "heartbeatIntervalMillis": 500},
            }
            with self.members[0].client() as client:
                client.admin.command("replSetInitiate", config)
            wait_until(self.formed, timeout=90, interval=0.2)
            self.stack = stack.pop_all()
        self.url = f"mongodb://{','.join(hosts)}/jobs?replicaSet=rig"
        return self

    def __exit__(self, *error):
        self.stack.close()

    def primary(self):
        return next((one for one in self.members if one.running and one.hello()["isWritablePrimary"]), None)

    def formed(self):
        """A new member has no vote until it has caught up, and the set could not outlive its primary."""
        if not (primary := self.primary()):
            return False
        with primary.client() as client:
            status = client.admin.command("replSetGetStatus")
        versions = {member.get("configVersion") for member in status["members"]}
        return status["votingMembersCount"] == 3 and len(versions) == 1

    def fail_over(self):
        wait_until(self.primary, interval=0.2).process.signal_all(signal.SIGKILL)
