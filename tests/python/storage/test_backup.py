"""Backup and restore while others write, with damage, with a key, and with what was recorded later."""

import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from fincrime_graph.detect.stream.store import open_store
from fincrime_graph.errors import Refusal
from fincrime_graph.storage.backup import take
from fincrime_graph.storage.backup.index import Index, backups_in, check_files, find
from fincrime_graph.storage.backup.restore import restore
from fincrime_graph.storage.backup.take import remove_older, take_backup
from fincrime_graph.storage.encryption.change import change_key
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.warehouse.reader import connect
from storage_support import contents, decide, decisions, people, publish, running


@pytest.fixture
def root(tmp_path):
    publish(tmp_path / "warehouse", 1)
    decide(tmp_path / "warehouse", "first")
    return tmp_path / "warehouse"


@pytest.fixture
def place(tmp_path):
    return tmp_path / "backups"


@pytest.fixture
def new(tmp_path):
    return tmp_path / "new" / "warehouse"


def restored(backup, root, ledgers=None):
    restore(find(backup), root, ledgers, lambda copy: None)
    return root


def test_a_backup_is_one_state_while_a_run_a_reviewer_and_the_stream_write(root, place, new):
    stop, has_written = Event(), Event()

    def write():
        with open_store(root, create=True) as store:
            while not stop.wait(0.002):
                with store.writing():
                    number = (store.fact("one") or 0) + 1
                    store.note("one", number)
                    store.note("other", number)
                decide(root, str(number))
                has_written.set()

    with ThreadPoolExecutor() as pool, running(root, 2):
        writer = pool.submit(write)
        try:
            assert has_written.wait(120)
            backup = take_backup(root, place)
        finally:
            stop.set()
        writer.result()

    assert (people(root), people(restored(backup, new, backup))) == (2, 1)
    assert decisions(new)[:2] == ["first", "1"]
    assert decisions(new) == decisions(root)[: len(decisions(new))]
    with open_store(new) as store:
        assert store.fact("one") == store.fact("other") >= 1
        assert store.rows("pragma journal_mode") == [("wal",)]
    with connect(new) as con:
        assert con.execute("select status from audit.runs").fetchall() == [("success",)]
    publish(new, 2)
    assert people(new) == 2


def test_a_date_that_is_replaced_during_the_backup_stays_whole_in_it(root, place, new, monkeypatch):
    copy_records = take._copy_records

    def after_a_run(*arguments):
        with running(root, 1) as draft:
            draft.write_history("graph.people", "select range as id from range(5)", ["id"])
        copy_records(*arguments)

    monkeypatch.setattr(take, "_copy_records", after_a_run)
    assert (people(restored(take_backup(root, place), new)), people(root)) == (1, 5)
    assert len(list(new.glob("runs/*"))) == 1


def test_backups_are_private_share_intact_segments_and_stand_alone(root, place, new):
    publish(root, 2)
    first = take_backup(root, place)
    spoilt, shared = sorted(path.relative_to(first) for path in first.glob("data/*/*"))
    (first / spoilt).write_bytes(b"rot")
    second = take_backup(root, place)
    assert (second / shared).samefile(first / shared) and not (second / shared).samefile(root / shared)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [place, *place.rglob("*")]} == {0o700, 0o600}

    (place / "notes").mkdir()
    assert remove_older(place, 1) == [first]
    assert sorted(place.iterdir()) == [second, place / "notes"]
    assert people(restored(place, new)) == 2


def test_any_missing_cut_or_changed_file_is_refused(root, place, new):
    backup = take_backup(root, place)
    shutil.rmtree(root)
    files = {path: data for path, data in contents(backup).items() if path.name != ".gitignore"}
    assert {path.parts[0] for path in files} >= {"backup.json", "data", "ledger", "published", "runs"}
    for path, data in files.items():
        middle = len(data) // 2
        for damaged in (None, data[:middle], data[:middle] + b"#" + data[middle + 1 :]):
            (backup / path).write_bytes(damaged) if damaged else (backup / path).unlink()
            with pytest.raises(Refusal, match=f"(?s)damaged or incomplete.*{path.name}"):
                restored(place, new)
            assert not any(new.parent.glob("*"))
        (backup / path).write_bytes(data)
    check_files(backup, Index.read(backup).files)


def test_a_damaged_warehouse_is_not_backed_up(root, place):
    (segment,) = root.glob("data/*/*")
    data = segment.read_bytes()
    segment.write_bytes(data[:-1] + b"?")
    with pytest.raises(Refusal, match="has changed, so nothing was backed up"):
        take_backup(root, place)
    assert list(place.iterdir()) == []

    segment.write_bytes(data)
    backup = take_backup(root, place)
    shutil.rmtree(root / "ledger")
    with pytest.raises(Refusal, match="lack entries"):
        take_backup(root, place)
    assert backups_in(place) == [backup]


def test_wrong_places_are_refused(root, place, tmp_path):
    backup, before = take_backup(root, place), contents(root)
    for attempt, message in [
        (lambda: restored(place, root), "overwrites nothing"),
        (lambda: restored(root, tmp_path / "new"), "holds no backup"),
        (lambda: take_backup(root, root / "backups"), "inside the warehouse"),
        (lambda: take_backup(root, backup), "is one backup"),
        (lambda: publish(backup, 2), "is a backup"),
    ]:
        with pytest.raises(Refusal, match=message):
            attempt()
    assert contents(root) == before


def test_a_restore_takes_the_latest_ledgers_that_there_are(root, place, tmp_path):
    old = take_backup(root, place)
    decide(root, "second")
    publish(root, 2)
    take_backup(root, place)
    decide(root, "third")
    assert decisions(restored(old, tmp_path / "a")) == ["first", "second", "third"]
    assert people(tmp_path / "a") == 1

    aside = root.rename(tmp_path / "aside")
    assert decisions(restored(old, tmp_path / "b")) == ["first", "second"]
    assert decisions(restored(old, tmp_path / "c", aside)) == ["first", "second", "third"]
    assert decisions(restored(old, tmp_path / "d", old)) == ["first"]

    # Another warehouse in its place has nothing to give.
    decide(root, "a stranger's")
    assert decisions(restored(old, tmp_path / "e")) == ["first", "second"]
    with pytest.raises(Refusal, match="lack entries"):
        restored(old, tmp_path / "f", root)


def test_a_backup_keeps_the_key_that_it_had(tmp_path, place, new, monkeypatch):
    root, former, key = tmp_path / "encrypted", Key.new(), Key.new()
    monkeypatch.setenv("FCG_KEY", former.text())
    publish(root, 1)
    decide(root, "Qxzwvkanary")
    old = take_backup(root, place)
    assert not [path for path, data in contents(old).items() if b"Qxzwvkanary" in data]
    change_key(root, former, key, print)

    monkeypatch.setenv("FCG_KEY", key.text())
    with pytest.raises(Refusal, match=f"encrypted with the key whose id is {former.id}"):
        restored(old, new)
    take_backup(root, place)
    assert decisions(restored(place, tmp_path / "later")) == ["Qxzwvkanary"]

    monkeypatch.setenv("FCG_KEY", former.text())
    with pytest.raises(Refusal, match="name it with --ledgers"):
        restored(old, new)
    assert (people(restored(old, new, old)), decisions(new)) == (1, ["Qxzwvkanary"])


def test_a_backup_of_a_later_format_is_refused(root, place, new):
    index = take_backup(root, place) / "backup.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format": 2}))
    with pytest.raises(Refusal, match="has format 2"):
        restored(place, new)
