"""A PostgreSQL server on loopback, in a folder that goes with it.

As a program, it runs the command in its arguments with the server's URL in A2A_TEST_POSTGRES.
"""

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.processes import TOOLS, free_port, wait_for

PROGRAMS = (TOOLS / "servers/postgresql").resolve()
USER, PASSWORD = "gateway", "open-sesame"


class Postgres:
    def __init__(self, **settings):
        self.folder = Path(tempfile.mkdtemp(prefix="a2a-postgres-"))
        self.data = self.folder / "data"
        self.port = free_port()
        self.server = None
        self.settings = {
            "listen_addresses": "127.0.0.1",
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            **settings,
        }
        # The server refuses to run as root.
        nobody = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self.account = {"user": nobody.pw_uid, "group": nobody.pw_gid} if nobody else {}

    def __enter__(self):
        try:
            self._give(self.folder)
            # SCRAM is slow in a debug build, so it is left to the tests of TLS.
            access = ["--auth=password", f"--username={USER}"]
            access += ["--pwfile", self.write("password", PASSWORD)]
            command = [PROGRAMS / "initdb", "--no-sync", "--no-locale", *access, self.data]
            subprocess.run(
                command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, **self.account
            )
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def _give(self, path):
        if self.account:
            shutil.chown(path, **self.account)

    def write(self, name, text):
        """Makes a file that only the server can read."""
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(text)
        self._give(path)
        return path

    def start(self):
        flags = [f"--{name}={value}" for name, value in self.settings.items()]
        command = [PROGRAMS / "postgres", "-D", self.data, *flags]
        self.server = subprocess.Popen(command, cwd=self.folder, **self.account)
        ready = [PROGRAMS / "pg_isready", "--quiet", "--dbname", self.url("postgres")]

        def is_ready():
            assert self.server.poll() is None, "PostgreSQL did not start"
            return subprocess.run(ready).returncode == 0

        wait_for(is_ready, "PostgreSQL")

    def crash(self):
        """Ends it with no checkpoint, so that it next starts by replaying its log."""
        if self.server:
            self.server.send_signal(signal.SIGQUIT)
            self.server.wait()

    @contextmanager
    def frozen(self):
        """The server keeps its connections, and answers on none."""
        sessions = self.sql("postgres", "SELECT pid FROM pg_stat_activity").split()

        def tell(order):
            for pid in [self.server.pid, *map(int, sessions)]:
                with suppress(ProcessLookupError):
                    os.kill(pid, order)

        tell(signal.SIGSTOP)
        try:
            yield
        finally:
            tell(signal.SIGCONT)

    def url(self, database, password=PASSWORD, host="127.0.0.1"):
        return f"postgres://{USER}:{password}@{host}:{self.port}/{database}"

    def sql(self, database, statement):
        command = [PROGRAMS / "psql", "-XAtqc", statement, self.url(database)]
        return subprocess.check_output(command, encoding="utf-8").strip()

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return name


if __name__ == "__main__":
    # The store's contract is not about crashes, and thousands of syncs would make it slow.
    with Postgres(fsync="off") as postgres:
        environment = {**os.environ, "A2A_TEST_POSTGRES": postgres.url("postgres")}
        sys.exit(subprocess.run(sys.argv[1:], env=environment).returncode)
