"""Real runs on an encrypted warehouse, with every byte watched."""

import threading
from base64 import b64encode
from contextlib import contextmanager, suppress
from datetime import date, timedelta

from dbt_project import DbtProject
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.synthetic import Bank

CANARY = "Qxzwvkanary"
# Holds more than the memory limit at once.
SPILLING = f"""
    {{{{ config(materialized='stored') }}}}
    select max(value) as value from (
        select value, row_number() over (order by value) as position
        from (select '{CANARY[:4]}' || '{CANARY[4:]}' || repeat(md5(range::text), 6) as value from range(900000))
    ) where position % 2 = 0"""


class KeyedProject(DbtProject):
    def __init__(self, folder):
        super().__init__(folder)
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self.settings = {"TMPDIR": str(self.temporary), "FCG_THREADS": "1"}

    @property
    def env(self):
        return super().env | self.settings


def search(folders, values):
    """For each file, whether it holds one of the values."""
    found = {}
    for folder in folders:
        with suppress(FileNotFoundError):
            for path in folder.rglob("*"):
                with suppress(FileNotFoundError, IsADirectoryError):
                    data = path.read_bytes()
                    found[path] = any(value in data for value in values)
    return found


@contextmanager
def watched(folders, values):
    files, leaks, done = set(), set(), threading.Event()

    def watch():
        while True:
            is_last = done.wait(0.5)
            found = search(folders, values)
            files.update(found)
            leaks.update(filter(found.get, found))
            if is_last:
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield files
    finally:
        done.set()
        watcher.join()
    assert not leaks


def test_a_plain_warehouse_is_encrypted_run_rotated_and_verified(tmp_path):
    project, bank = KeyedProject(tmp_path), Bank(200, seed=1)
    for offset in range(2):
        bank.land(project.landing, offset)
    first = date(2024, 1, 1)
    project.run(first)
    ((email,),) = project.query("select max(email) from graph.customer")
    changed = project.landing / "bank/2024-01-02/customers.csv"
    changed.write_bytes(changed.read_bytes().replace(email.encode(), f"{CANARY}@example.org".encode()))
    values = [CANARY.encode(), CANARY.lower().encode(), email.encode()]
    assert any(search([project.warehouse], values).values())

    old, new = Key.new(), Key.new()
    project.settings |= {"FCG_KEY": old.text(), "FCG_NEW_KEY": new.text()}
    assert "fcg key encrypt" in project.run(first + timedelta(1), ok=False).stdout
    project.fcg("key", "encrypt")
    project.write("models/spilling.sql", SPILLING)
    project.settings["FCG_MEMORY_LIMIT"] = "200MB"
    folders = [project.warehouse, project.temporary, project.root / ".tmp"]
    with watched(folders, values) as files:
        project.run(first + timedelta(1))
        project.fcg("key", "rotate")
        project.settings["FCG_KEY"] = new.text()
        project.fcg("verify")
        found = project.fcg("query", f"select email from graph.customer where email ilike '{CANARY}%'")
        assert f"{CANARY.lower()}@example.org" in found.stdout.lower()
    assert any(path.parent.name == "spill" for path in files)
    assert any(path.name.startswith("pairs.") for path in files)

    keys = [
        form for key in (old, new) for form in (key.secret.hex().encode(), b64encode(key.derive("parquet")))
    ]
    assert not any(search([tmp_path], keys).values())
