"""A later format is refused by every reader and writer before anything is changed."""

import json
import sqlite3
from contextlib import closing

import pytest

from fincrime_graph.detect.stream.store import open_store
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access.reading import querying
from fincrime_graph.storage.backup.take import take_backup
from fincrime_graph.storage.encryption.change import change_key
from fincrime_graph.storage.encryption.keys import NO_KEY, Key
from fincrime_graph.workbench.credentials import Credentials
from storage_support import contents, decide, decisions, people, publish

LATER = r"has format 2, .* Upgrade fincrime-graph"


def stream(root):
    with open_store(root, create=True) as store, store.writing():
        store.note("position", 1)


def query(root):
    with querying(root, None, "select 1"):
        pass


def run(root):
    publish(root, 2)


def review(root):
    decide(root, "yes")


def token(root):
    Credentials(root).issue_token("admin", 1)


def encrypt(root):
    change_key(root, NO_KEY, Key.new(), print)


def backup(root):
    take_backup(root, root.with_name("backups"))


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "warehouse"
    publish(root, 1)
    for write in (review, token, stream):
        write(root)
    # What a later release keeps would be rubbish to this one.
    (root / "data/graph.people/unknown.parquet").write_text("later")
    return root


def assert_refused(root, *uses):
    before = contents(root)
    for use in uses:
        with pytest.raises(Refusal, match=LATER):
            use(root)
    assert contents(root) == before


def test_a_later_warehouse(root):
    assert json.loads((root / "format.json").read_text()) == {"format": 1}
    with open_store(root) as store:
        (root / "format.json").write_text('{"format": 2, "more": true}')
        with pytest.raises(Refusal, match=LATER), store.writing():
            pass
    assert_refused(root, people, query, run, review, decisions, token, stream, encrypt, backup)


def test_a_later_manifest(root):
    (manifest,) = root.glob("published/*")
    manifest.write_text(manifest.read_text().replace('"format": 1', '"format": 2'))
    assert_refused(root, people, run, encrypt, backup)


@pytest.mark.parametrize(
    ("file", "use"),
    [("ledger/ledger.sqlite", review), ("ledger/access.sqlite", query), ("stream/store.sqlite", stream)],
)
def test_a_later_sqlite_file(root, file, use):
    with closing(sqlite3.connect(root / file)) as db:
        assert db.execute("pragma application_id").fetchall() == [(int.from_bytes(b"FCG\1"),)]
        db.execute(f"pragma application_id = {0x46434702}")
    assert_refused(root, use, backup)
