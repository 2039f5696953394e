"""The ledger's chain, its erasable text, and its writers."""

import json
import random
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.ledger import START, NewEntry, open_ledger
from fincrime_graph.storage.ledger.store import FILE

WRITER = """
import pathlib, sys
from fincrime_graph.storage.ledger import NewEntry, open_ledger
for n in range(int(sys.argv[2])):
    with open_ledger(pathlib.Path(sys.argv[1]), create=True) as ledger:
        print(ledger.append([NewEntry("note", "{}", "why " * 500, ["k"])] * 3).sequence, flush=True)
"""


def notes(count):
    return [
        NewEntry("note", json.dumps({"n": n}), f"secret-{n:04}-" * (1 + n % 400), [f"k{n % 7}"])
        for n in range(count)
    ]


def writer(root, appends):
    return subprocess.Popen(
        [sys.executable, "-c", WRITER, root, str(appends)], stdout=subprocess.PIPE, text=True
    )


def test_a_missing_ledger_reads_as_empty_and_is_not_created(tmp_path):
    with open_ledger(tmp_path) as ledger:
        assert (ledger.position(), list(ledger.entries()), ledger.problems([START])) == (START, [], [])
    assert not list(tmp_path.iterdir())


def test_entries_are_read_by_number_and_by_subject(tmp_path):
    with open_ledger(tmp_path, create=True) as ledger:
        assert ledger.append(notes(20)) == ledger.position()
        assert [entry.sequence for entry in ledger.entries(15, 18)] == [16, 17, 18]
        assert [json.loads(entry.body)["n"] for entry in ledger.about("k3")] == [3, 10, 17]
        assert ledger.about("k0")[0].text == "secret-0000-"


def test_a_failed_write_stores_nothing(tmp_path):
    with open_ledger(tmp_path, create=True) as ledger:
        with pytest.raises(KeyError), ledger.writing():
            ledger.append(notes(3))
            raise KeyError
        assert ledger.position() == START


@pytest.mark.parametrize(
    ("tampering", "found"),
    [
        ("update entries set body = '{\"n\": 9}' where sequence = 3", "Entry 3 of the ledger was changed"),
        ("update entries set kind = 'other' where sequence = 5", "Entry 5 of the ledger was changed"),
        ("update entries set recorded_at = '2001' where sequence = 1", "Entry 1 of the ledger was changed"),
        (
            "update entries set salted_text = 'another reason' where sequence = 2",
            "text of entry 2 of the ledger was",
        ),
        ("update entries set salted_text = null where sequence = 2", "text of entry 2 of the ledger is gone"),
        ("delete from entries where sequence = 2", "lacks entries 2 to 2"),
        ("delete from entries where sequence = 1", "lacks entries 1 to 1"),
        ("delete from entries where sequence = 5", "no longer holds entry 5"),
        ("drop table entries", "no longer holds entry 5"),
        ("delete from subjects where sequence = 4", "index does not agree"),
    ],
)
def test_tampering_is_found(tmp_path, tampering, found):
    with open_ledger(tmp_path, create=True) as ledger:
        seen = ledger.append(notes(5))
        assert ledger.problems([seen]) == []
    with closing(sqlite3.connect(tmp_path / FILE)) as db, db:
        db.execute(tampering)
    with open_ledger(tmp_path) as ledger:
        assert found in ledger.problems([seen])[0]


def test_a_file_that_is_no_ledger_is_refused(tmp_path):
    (tmp_path / FILE).parent.mkdir()
    (tmp_path / FILE).write_text("something else" * 100)
    with pytest.raises(Refusal, match="damaged"), open_ledger(tmp_path):
        pass


def test_erased_text_is_in_no_byte_and_the_chain_holds(tmp_path):
    erased = random.Random(0).sample(range(600), 200)
    with open_ledger(tmp_path, create=True) as ledger:
        seen = ledger.append(notes(600))
        ledger.erase_text([n + 1 for n in erased], "ann")
        assert ledger.problems([seen]) == []
        assert {entry.sequence - 1 for entry in ledger.entries(0, 600) if entry.text is None} == set(erased)
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert {n for n in range(600) if f"secret-{n:04}".encode() not in stored} == set(erased)


def test_equal_texts_have_different_hashes(tmp_path):
    with open_ledger(tmp_path, create=True) as ledger:
        ledger.append([NewEntry("note", "{}", "the same")] * 2)
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        assert len(db.execute("select distinct text_hash from entries").fetchall()) == 2


def test_processes_write_at_once_while_a_run_holds_the_warehouse(draft):
    writers = [writer(draft.folder.root, 10) for _ in range(4)]
    told = sorted(int(line) for each in writers for line in each.communicate()[0].split())
    assert told == list(range(3, 121, 3))
    with open_ledger(draft.folder.root) as ledger:
        assert ledger.problems() == []


def test_a_killed_writer_loses_nothing_that_it_reported(tmp_path):
    for reports in (1, 2, 5, 9):
        with writer(tmp_path, 10**6) as process:
            told = [int(process.stdout.readline()) for _ in range(reports)]
            process.send_signal(signal.SIGKILL)
            told += map(int, process.stdout.read().split())
        with open_ledger(tmp_path) as ledger:
            last = ledger.position().sequence
            assert last >= told[-1] and last % 3 == 0 and ledger.problems() == []
