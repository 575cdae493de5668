"""A PostgreSQL server of the tests' own, started from the system's binaries, as root or not."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo


def find_binaries():
    """The folder that holds initdb, or None."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(path).resolve().parent for path in found if path), None)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """One cluster on loopback. PostgreSQL refuses to run as root, so root runs it as nobody."""

    def __init__(self, *settings, initialise=True, within=None):
        self.binaries = find_binaries()
        self.user = "nobody" if os.geteuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="verdict-pg-", dir=within))
        self.data = self.folder / "data"
        self.port = free_port()
        self.settings = settings
        if self.user:
            shutil.chown(self.folder, self.user)
        if initialise:
            self.run("initdb", "-D", self.data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")

    @property
    def url(self):
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def run(self, program, *arguments, check=True):
        command = [self.binaries / program, *map(str, arguments)]
        return subprocess.run(command, user=self.user, cwd=self.folder, check=check, capture_output=True)

    def start(self):
        settings = (f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", *self.settings)
        options = " ".join(f"-c {setting}" for setting in settings)
        self.run("pg_ctl", "-D", self.data, "-l", self.folder / "log", "-o", options, "-w", "start")
        return self

    def stop(self):
        self.run("pg_ctl", "-D", self.data, "-m", "immediate", "stop", check=False)

    def signal_all(self, number):
        """Signal every process of the cluster. The leader is held meanwhile, so that it starts no more."""
        leader = int((self.data / "postmaster.pid").read_text().split()[0])
        os.kill(leader, signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(leader)], capture_output=True).stdout.split()
        for pid in [*map(int, children), leader]:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self):
        """SIGKILL the cluster, so that the next start has to recover from the write-ahead log."""
        self.signal_all(signal.SIGKILL)
        # Where nothing reaps orphans, the dead leader's id would still look alive to the next start.
        (self.data / "postmaster.pid").unlink()
        time.sleep(0.2)

    def sql(self, statement):
        """Run one statement as the superuser, and return its rows."""
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def standby(self):
        """A streaming standby, not yet started."""
        copy = Postgres(initialise=False)
        copy.run("pg_basebackup", "-d", self.url, "-D", copy.data, "-R", "-N", "-c", "fast")
        return copy

    def promote(self):
        self.run("pg_ctl", "-D", self.data, "-w", "promote")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)


def new_schema(url):
    """Create an empty schema, which is far quicker than a database, and return a connection string for it."""
    name = f"ledger_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {name}")
    return make_conninfo(url, options=f"-csearch_path={name}")
