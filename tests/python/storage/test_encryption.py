"""Encryption at rest, and changes of key, through the library and `fcg key`."""

import os
import secrets
import shutil
import sqlite3
import subprocess
import sys
import threading
from base64 import b64encode
from contextlib import closing
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib import metadata
from itertools import count
from types import SimpleNamespace

import duckdb
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_project import BIN
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access.reading import querying
from fincrime_graph.storage.encryption import engine
from fincrime_graph.storage.encryption.change import change_key
from fincrime_graph.storage.encryption.keyring import State
from fincrime_graph.storage.encryption.keys import NO_KEY, Altered, Key
from fincrime_graph.storage.ledger import NewEntry, open_ledger
from fincrime_graph.storage.ledger.chain import tag
from fincrime_graph.storage.ledger.store import FILE
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.reader import connect
from fincrime_graph.storage.warehouse.runs import RunRecord
from fincrime_graph.storage.warehouse.scratch import ScratchRows

CANARY = "Qxzwvkanary"
OLD, NEW = Key.new(), Key.new()
PEOPLE = "from graph.people order by id"
CHANGES = pytest.mark.parametrize("former", [NO_KEY, OLD], ids=["encrypt", "rotate"])

# Dies just before its n-th step that a crash could fall between.
KILLED = """
import os, sys
from fincrime_graph.cli import main
left = int(sys.argv.pop())
def watch(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "sqlite3.connect") and not (left := left - 1):
        os.kill(os.getpid(), 9)
sys.addaudithook(watch)
main()
"""


@pytest.fixture
def use(monkeypatch):
    def use(key):
        monkeypatch.setenv("FCG_KEY", key.text()) if key else monkeypatch.delenv("FCG_KEY", raising=False)

    return use


@pytest.fixture
def root(tmp_path):
    return tmp_path / "warehouse"


def publish(root, day, columns=""):
    with duckdb.connect() as con, open_draft(con, root, date(2024, 1, day)) as draft:
        rows = f"select range as id, '{CANARY}' as name {columns} from range({day})"
        draft.write_history("graph.people", rows, ["id"])
        draft.manifest.configurations[draft.manifest.business_date] = CANARY
        draft.folder.publish(draft.manifest)


def fill(root):
    """A canary in each kind of file, and segments with different columns."""
    publish(root, 1)
    publish(root, 2, ", 7 as later")
    RunRecord("2024-01-02", message=CANARY, steps=[{"model": "m", "seconds": 1.5}]).save(Folder(root))
    with open_ledger(root, create=True) as ledger:
        ledger.append([NewEntry("note", f'"{CANARY}"', CANARY, [CANARY])] * 2)
    with querying(root, None, f"select '{CANARY}'"):
        pass


def seen(root):
    with connect(root) as con, open_ledger(root) as ledger, Folder(root).reading() as manifest:
        assert ledger.problems() == []
        queries = (PEOPLE, "from history.graph__people order by all", "from audit.runs", "from audit.steps")
        rows = [con.execute(query).fetchall() for query in queries]
        return rows, ledger.about(CANARY), ledger.position(), manifest.version("graph.people")


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def holding(root, value):
    return {path.relative_to(root).parts[0] for path, data in contents(root).items() if value in data}


def environment(root, former):
    keys = {"FCG_KEY": former.text(), "FCG_NEW_KEY": NEW.text()} if former else {"FCG_KEY": NEW.text()}
    return os.environ | {"FCG_WAREHOUSE": str(root)} | keys


def assert_only_the_new_key_opens(root, former):
    assert not holding(root, CANARY.encode()) and not holding(root, tag(CANARY))
    assert not former or not holding(root, former.id.encode())
    with duckdb.connect() as con:
        engine.add_keys(con, [former])
        for segment in root.glob("data/*/*"):
            with pytest.raises(duckdb.Error, match=r"(?i)encrypt|AES"):
                con.execute(f"from read_parquet('{segment}'{engine.read_option(former.id)})")


@pytest.mark.parametrize("key", [NO_KEY, OLD], ids=["plain", "encrypted"])
def test_a_canary_is_in_every_kind_of_file_or_in_none(root, use, key):
    use(key)
    fill(root)
    rows, entries, *_ = seen(root)
    assert rows[0] == [(0, CANARY, 7), (1, CANARY, 7)] and rows[2][0][-1] == CANARY
    assert [entry.text for entry in entries] == [CANARY] * 2
    assert holding(root, CANARY.encode()) == (set() if key else {"data", "published", "runs", "ledger"})


@pytest.mark.parametrize("key", [NO_KEY, OLD], ids=["plain", "encrypted"])
def test_spill_and_scratch_files(root, use, key, monkeypatch):
    use(key)
    monkeypatch.setenv("FCG_MEMORY_LIMIT", "20MB")
    with duckdb.connect() as con, open_draft(con, root, date(2024, 1, 1)) as draft:
        con.execute(f"create temp table big as select '{CANARY}' || md5(range::text) from range(600000)")
        chunk = pa.table({"name": [CANARY]})
        rows = ScratchRows(con, draft.scratch / "rows", chunk.schema, key.id)
        rows.add(chunk)
        assert con.execute(rows.query()).fetchall() == [(CANARY,)]
        files = contents(draft.scratch)
    assert {path.suffix for path in files} == {".tmp", ".parquet"}
    leaking = {path.suffix for path, data in files.items() if CANARY.encode() in data}
    assert leaking == (set() if key else {".tmp", ".parquet"})


@pytest.mark.parametrize(
    ("made_with", "opened_with", "message"),
    [(OLD, NO_KEY, "FCG_KEY is not set"), (OLD, NEW, "holds another"), (NO_KEY, NEW, "fcg key encrypt")],
)
def test_a_key_that_does_not_fit_reads_and_writes_nothing(root, use, made_with, opened_with, message):
    use(made_with)
    fill(root)
    before = contents(root)
    use(opened_with)
    for attempt in (connect(root), querying(root, None, PEOPLE), open_ledger(root, create=True)):
        with pytest.raises(Refusal, match=message), attempt:
            pass
    with pytest.raises(Refusal, match=message):
        publish(root, 3)
    assert contents(root) == before


@pytest.mark.parametrize(
    "text",
    ["", "hunter2", "a" * 64, f"fcg-{'0' * 64}-00000000", OLD.text()[:-1]],
    ids=["empty", "word", "hex", "unchecked", "cut"],
)
def test_a_key_that_was_made_up_or_cut_is_refused_unquoted(monkeypatch, text):
    monkeypatch.setenv("FCG_KEY", text)
    with pytest.raises(Refusal) as refusal:
        Key.from_environment()
    assert not text or text not in str(refusal.value)


@settings(derandomize=True, deadline=None)
@given(st.binary(), st.integers(0))
def test_any_changed_bit_or_other_place_is_noticed(data, bit):
    stored = bytearray(OLD.encrypt(data, "here"))
    assert OLD.decrypt(bytes(stored), "here") == data
    with pytest.raises(Altered):
        OLD.decrypt(bytes(stored), "there")
    stored[bit // 8 % len(stored)] ^= 1 << bit % 8
    with pytest.raises(Altered):
        OLD.decrypt(bytes(stored), "here")


@pytest.mark.parametrize("pattern", ["data/*/*", "published/*", "runs/*"])
def test_a_changed_file_is_neither_read_nor_given_a_new_key(root, use, pattern):
    use(OLD)
    fill(root)
    for path in root.glob(pattern):
        data = bytearray(path.read_bytes())
        data[60] ^= 1
        path.write_bytes(data)
    with pytest.raises((Refusal, duckdb.Error)):
        seen(root)
    with pytest.raises(Refusal, match="backup"):
        change_key(root, OLD, NEW, print)
    assert Folder(root).keys().current == OLD


def test_a_moved_ledger_entry_and_a_planted_plain_file_are_refused(root, use):
    use(OLD)
    fill(root)
    with closing(sqlite3.connect(root / FILE)) as db, db:
        db.execute("update entries set body = (select body from entries where sequence = 2)")
    with pytest.raises(Refusal, match="Entry 1 of the ledger was changed"), open_ledger(root) as ledger:
        ledger.problems()
    (root / "runs" / "planted.json").write_text("{}")
    with pytest.raises(Refusal, match="a part that is not"), connect(root):
        pass


def test_text_is_erased_from_an_encrypted_ledger_and_stays_so(root, use):
    use(OLD)
    fill(root)
    with open_ledger(root) as ledger:
        ledger.erase_text([1], "ann")
    change_key(root, OLD, NEW, print)
    use(NEW)
    assert [entry.text for entry in seen(root)[1]] == [None, CANARY]


def test_a_reader_that_looks_while_the_first_writer_begins_is_not_refused(root, monkeypatch):
    def overtaken(_):
        monkeypatch.undo()
        with open_ledger(root, create=True, key=NEW):
            return State()

    monkeypatch.setattr(State, "read", overtaken)
    assert Folder(root, NEW).keys().current == NEW


def test_a_query_finds_no_key_and_no_network(root, use):
    use(OLD)
    publish(root, 1)
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server, connect(root) as con:
        shown = str([con.execute(f"from duckdb_{each}()").fetchall() for each in ("settings", "views")])
        assert OLD.id in shown and "duckdb_extension_httpfs" not in sys.modules
        assert OLD.secret.hex() not in shown and b64encode(OLD.derive("parquet")).decode() not in shown
        con.execute("set http_timeout = 1; set http_retries = 0")
        with pytest.raises(duckdb.PermissionException, match="disabled"):
            con.execute(f"from read_text('http://127.0.0.1:{server.server_port}/a')").fetchall()
        with pytest.raises(duckdb.Error, match="disabled"):
            con.execute("set disabled_filesystems = ''")
        assert set(con.list_filesystems()) <= set(engine._REMOTE.split(","))


def test_a_changed_extension_is_not_loaded(tmp_path, monkeypatch):
    data = bytearray(metadata.distribution(engine._PACKAGE).locate_file(engine._BINARY).read_bytes())
    data[-10] ^= 1
    changed = tmp_path / "httpfs.duckdb_extension"
    changed.write_bytes(data)
    monkeypatch.setattr(metadata, "distribution", lambda _: SimpleNamespace(locate_file=lambda _: changed))
    with duckdb.connect() as con, pytest.raises(duckdb.Error, match="signature"):
        engine.protect(con)


def test_without_a_key_the_extension_is_not_loaded(draft):
    assert draft.con.list_filesystems() == []


@CHANGES
def test_a_change_of_key_waits_for_a_reader_and_serves_new_ones(root, use, former):
    use(former)
    fill(root)
    before, switched = seen(root), threading.Event()
    change = threading.Thread(target=change_key, args=(root, former, NEW, lambda _: switched.set()))
    with querying(root, None, PEOPLE) as read:
        change.start()
        assert switched.wait(60)
        use(NEW)
        assert seen(root) == before
        use(former)
        assert read.con.execute(PEOPLE).fetchall() == before[0][0] and change.is_alive()
    change.join()
    assert_only_the_new_key_opens(root, former)
    use(NEW)
    with querying(root, None, "from audit.access_log") as read:
        outcomes = read.con.execute("select outcome from audit.access_log").fetchall()
    assert outcomes == [("done",), ("done",), ("unfinished",)]


@CHANGES
def test_a_change_of_key_survives_a_kill_at_every_step(root, use, former):
    use(former)
    fill(root)
    (root / "runs" / f"{secrets.token_hex(4)}.partial").write_text(CANARY)
    before, saved = seen(root), shutil.copytree(root, root.with_name("saved"))
    command = [sys.executable, "-c", KILLED, "key", "rotate" if former else "encrypt"]
    for step in count(1):
        shutil.rmtree(root)
        shutil.copytree(saved, root)
        status = subprocess.run([*command, str(step)], env=environment(root, former)).returncode
        has_switched = NEW.id.encode() in contents(root).get(root / "encryption.json", b"")
        use(NEW if has_switched else former)
        assert seen(root) == before
        if status == 0:
            break
        assert status == -9
        if has_switched:
            with pytest.raises(Refusal, match="has not finished"):
                publish(root, 3)
        change_key(root, former, NEW, print)
        assert_only_the_new_key_opens(root, former)
    assert step > 10
    publish(root, 3)


def test_a_ledger_from_before_the_first_run_is_encrypted(root, use):
    with open_ledger(root, create=True) as ledger:
        ledger.append([NewEntry("note", "{}", CANARY)])
    subprocess.run([BIN / "fcg", "key", "encrypt"], env=environment(root, NO_KEY), check=True)
    assert not holding(root, CANARY.encode())
    use(NEW)
    with open_ledger(root) as ledger:
        assert [entry.text for entry in ledger.entries()] == [CANARY]


def test_the_commands(root, use):
    def fcg(command, former):
        done = subprocess.run(
            [BIN / "fcg", "key", command], env=environment(root, former), capture_output=True
        )
        return done.returncode, (done.stdout + done.stderr).decode()

    assert fcg("new", NO_KEY)[1] != fcg("new", NO_KEY)[1]
    use(OLD)
    publish(root, 1)
    assert "use fcg key rotate" in fcg("encrypt", NO_KEY)[1] and "the same" in fcg("rotate", NEW)[1]
    assert fcg("status", OLD)[0] == fcg("rotate", OLD)[0] == fcg("rotate", OLD)[0] == 0
    assert (fcg("status", OLD)[0], fcg("status", NO_KEY)[0]) == (1, 0)
