"""A real Postgres on loopback, with a user who can only read and needs a password."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from benchmarks.kafka import reserved_port

PASSWORD = "canary-pass-7c1f"


def _programs():
    # Debian keeps them off the path.
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not found:
        pytest.skip("no Postgres server is installed: apt-get install postgresql")
    return Path(found).parent


@contextmanager
def postgres():
    """Gives the port. The user `owner` needs no password."""
    programs = _programs()
    # Postgres refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, reserved_port() as port:
        if user:
            shutil.chown(folder, user)

        def run(program, *args):
            subprocess.run([programs / program, "-D", "data", *args], cwd=folder, user=user, check=True)

        run("initdb", "-U", "owner", "-E", "utf8", "--no-locale", "--no-sync", "-A", "trust")
        rules = "host all owner 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        Path(folder, "data", "pg_hba.conf").write_text(rules)
        run("pg_ctl", "-o", f"-h 127.0.0.1 -p {port} -k '' -F", "-l", "log", "-w", "start")
        try:
            yield port
        finally:
            run("pg_ctl", "-m", "immediate", "-w", "stop")
