"""A PostgreSQL server in a temporary directory, which listens only on a Unix socket."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import psycopg

# PostgreSQL refuses to run as root.
SERVER_USER = "nobody" if os.geteuid() == 0 else None


def find_bin_directory():
    """Return the directory that holds `initdb` and `pg_ctl`, or None if they are not installed."""
    debian_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb_path = debian_paths[-1] if debian_paths else shutil.which("initdb")
    return Path(initdb_path).parent if initdb_path else None


@dataclass
class Postgres:
    directory: Path
    """Holds the data directory, the log and the socket."""

    def run_program(self, program, *arguments):
        command = [find_bin_directory() / program, "-D", self.directory / "data", *arguments]
        subprocess.run(
            command, check=True, cwd=self.directory, stdout=subprocess.DEVNULL, user=SERVER_USER
        )

    def start(self):
        options = f"-k {self.directory} -c listen_addresses= -c fsync=off"
        self.run_program("pg_ctl", "start", "-w", "-l", self.directory / "log", "-o", options)

    def simulate_crash(self):
        """Stop the server without a checkpoint, so that the next start runs crash recovery."""
        self.run_program("pg_ctl", "stop", "-m", "immediate")

    def create_database(self):
        """Create an empty database, and return its URL."""
        name = f"t{uuid4().hex}"
        host = str(self.directory)
        with psycopg.connect(host=host, user="postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://postgres@/{name}?host={host}"


@contextmanager
def run_postgres():
    """Run a new server until the context exits."""
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(Path(directory))
        if SERVER_USER:
            shutil.chown(directory, user=SERVER_USER)
        server.run_program(
            "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
        )
        server.start()
        try:
            yield server
        finally:
            server.simulate_crash()
