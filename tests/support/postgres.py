"""A PostgreSQL server of a test's own, on loopback. Import the fixtures to use them."""

import contextlib
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile

import psycopg
import pytest

from support.machine import until


def programs():
    """The folder of PostgreSQL's programs, or None. Debian keeps them off the PATH."""
    found = [shutil.which("initdb"), *sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))[::-1]]
    return next((os.path.dirname(os.path.realpath(it)) for it in found if it), None)


class Postgres:
    def __init__(self):
        self._folder = tempfile.mkdtemp(prefix="postgres-")
        self._as = {"user": "nobody"} if os.getuid() == 0 else {}  # it refuses to run as root
        if self._as:
            shutil.chown(self._folder, "nobody")
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        assert self._spawn("initdb", "-U", "tester", "-A", "trust", "-N", "-E", "UTF8").wait() == 0
        self.start()

    def url(self, database="postgres"):
        return f"postgresql://tester@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        name = f"test_{os.urandom(4).hex()}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self._process = self._spawn("postgres", *place, "-F", "-N", "300")
        until(self._answers)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self._folder)

    def _spawn(self, program, *arguments):
        command = [f"{programs()}/{program}", "-D", self._folder, *arguments]
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(command, cwd="/", env={"LC_ALL": "C"}, **quiet, **self._as)

    def _answers(self):
        assert self._process.poll() is None, "PostgreSQL ended"
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False


@pytest.fixture(scope="session")
def postgres():
    if not programs():
        pytest.skip("PostgreSQL is not installed")
    with contextlib.closing(Postgres()) as server:
        yield server
