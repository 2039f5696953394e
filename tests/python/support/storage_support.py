"""The first release's warehouse, a tiny one that needs no dbt, and a disk that can really be filled."""

import re
import shutil
import subprocess
from contextlib import contextmanager, suppress
from datetime import date

import duckdb
import pytest

from dbt_project import ROOT, DbtProject
from fincrime_graph.storage.ledger import NewEntry, open_ledger
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.storage.warehouse.runs import RunRecord


def released(folder):
    """Today's project on the warehouse of 2024-01-03 that the first release wrote. 2024-01-04 has landed."""
    shutil.unpack_archive(ROOT / "tests/python/storage/released/first.tar.xz", folder)
    return DbtProject(folder)


@contextmanager
def running(root, day):
    """A date whose table `graph.people` has as many rows as its number. It is published at the end."""
    with duckdb.connect() as con, open_draft(con, root, date(2024, 1, day)) as draft:
        record = RunRecord(draft.manifest.business_date)
        record.save(draft.folder)
        draft.write_history("graph.people", f"select range as id from range({day})", ["id"])
        draft.save()
        yield draft
        draft.manifest.run_id, record.status = record.run_id, "success"
        draft.manifest.configurations[record.business_date] = ""
        draft.folder.publish(draft.manifest)
        record.save(draft.folder)


def publish(root, day):
    with running(root, day):
        pass


def people(root):
    with connect(root) as con:
        return con.execute("select count(*) from graph.people").fetchall()[0][0]


def decide(root, text):
    with open_ledger(root, create=True) as ledger:
        ledger.append([NewEntry("note", "{}", text)])


def decisions(root):
    with open_ledger(root) as ledger:
        assert ledger.problems() == []
        return [entry.text for entry in ledger.entries()]


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@contextmanager
def small_disk(folder, megabytes):
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder]
    if subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a small tmpfs cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk, but=0):
    """Leaves so many bytes free."""
    filler = disk / "filler"
    with filler.open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(1 << 16))
        file.truncate(file.tell() - but)
    yield
    filler.unlink()


def without_random_ids(text):
    """Each warehouse has its own pseudonyms and scrambled ids, in which a secret's few digits come up by chance."""
    return re.sub(r"\b[0-9a-f]{16,20}\b", "", text)
