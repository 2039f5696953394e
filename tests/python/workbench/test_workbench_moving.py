"""Indexes are built ahead, and the workbench moves to a new publication without refusing anyone."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from queue import SimpleQueue
from types import SimpleNamespace

import duckdb
import pytest

from fincrime_graph.errors import Unavailable
from fincrime_graph.privacy.access import open_session
from fincrime_graph.privacy.rights.withholding import ERASURES
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.workbench import indexes, memory, viewpoints, warming
from fincrime_graph.workbench.credentials import Credentials
from fincrime_graph.workbench.viewpoints import Viewpoints
from fincrime_graph.workbench.warming import Warming
from workbench_support import api_client, bearer


@pytest.fixture
def root(staffed, tmp_path):
    return shutil.copytree(staffed.warehouse, tmp_path / "warehouse")


@contextmanager
def publishing(root):
    """As a run does, of the manifest as it is then left."""
    folder = Folder(root)
    with folder.writing():
        with folder.reading() as manifest:
            pass
        yield manifest
        folder.publish(manifest)
        folder.sweep()


def change_users(root, manifest, query):
    table, changed = manifest.tables["config.users"], []
    for segment in table.segments:
        path = segment.path.replace(".parquet", "-changed.parquet")
        duckdb.execute(f"copy (with users as (from '{root / segment.path}') {query}) to '{root / path}'")
        changed.append(replace(segment, path=path))
    manifest.tables["config.users"] = replace(table, segments=changed)


class Slow:
    """An index whose building for any later publication waits to be let through."""

    def __init__(self, root):
        self.first, self.is_building, self.may_finish = (
            Folder(root).serial(),
            threading.Event(),
            threading.Event(),
        )

    def __call__(self, viewpoint):
        if viewpoint.manifest.serial > self.first:
            self.is_building.set()
            self.may_finish.wait(60)
        return viewpoint.manifest.serial

    def served(self, views, user):
        with views.of(user and views.user(user)) as viewpoint:
            return viewpoint.kept(self)


def test_a_new_publication_is_warmed_while_the_last_one_serves(root):
    views, slow = Viewpoints(root), Slow(root)
    with views.of(None) as held, ThreadPoolExecutor() as pool:
        assert slow.served(views, None) == slow.first
        with publishing(root):
            pass
        catching_up = pool.submit(Warming(views).catch_up)
        assert slow.is_building.wait(60)
        assert slow.served(views, None) == slow.first
        slow.may_finish.set()
        catching_up.result()
        assert slow.served(views, None) == slow.first + 1
        assert held.cursor().execute("select count(*) > 0 from graph.customer").fetchall() == [(True,)]
    Folder(root).sweep()
    assert not Folder(root).has_earlier_publications()


def test_a_user_who_has_not_moved_yet_still_decides(staffed, root):
    bank, slow = SimpleNamespace(root=staffed.root, warehouse=root, landing=staffed.landing), Slow(root)
    with api_client(bank) as client:
        views, headers = client.app.state.workbench.viewpoints, bearer(bank, "analyst")
        shown = client.get("/api/review/position", headers=headers).json()
        slow.served(views, "analyst")
        with views.of(None), publishing(root):
            pass
        assert slow.is_building.wait(60)
        body = {"left": "bank:S1", "right": "ofac:1", "action": "approve", "reason": "The same", **shown}
        decided = client.post("/api/review/decide", json=body, headers=headers)
        admin = client.get("/api/me", headers=bearer(bank, "admin")).json()
        slow.may_finish.set()
    assert (decided.status_code, admin["publication"]) == (200, slow.first + 1)


def test_rights_move_with_whoever_still_has_them(root):
    views, slow = Viewpoints(root), Slow(root)
    slow.may_finish.set()
    slow.served(views, "analyst")
    with publishing(root) as manifest:
        swapped = "case user_name when 'analyst' then 'ada' when 'ada' then 'analyst' else user_name end"
        change_users(root, manifest, f"select * replace ({swapped} as user_name) from users")
    Warming(views).catch_up()
    assert {each.is_restricted: each.builds() for each in views.all()} == {False: [], True: [slow]}


def test_an_erasure_does_not_wait_for_warm_indexes(root):
    views, slow = Viewpoints(root), Slow(root)
    slow.served(views, None)
    with publishing(root) as manifest:
        manifest.tables[ERASURES] = manifest.tables["config.users"]
    views.user("admin")
    Folder(root).sweep()
    assert not Folder(root).has_earlier_publications()


@pytest.mark.parametrize(("share", "warmed"), [(1, 3), (0, 1)])
def test_the_start_warms_the_rights_that_memory_allows(demo, monkeypatch, share, warmed):
    monkeypatch.setattr(warming, "MEMORY_SHARE", share)
    # The real ones take seconds, and their endpoints' tests build them.
    index = attrgetter("manifest")
    monkeypatch.setattr(warming, "_FOR_OWNER", [index])
    monkeypatch.setattr(warming, "_FOR_READERS", [index])
    views, said = Viewpoints(demo.warehouse), SimpleQueue()
    with Warming(views, said.put).following():
        assert f"{warmed} of 3" in said.get(timeout=120)
        assert [each.builds() for each in views.all()] == [[index]] * warmed


def test_rights_that_nobody_can_sign_in_with_are_not_warmed(root, monkeypatch):
    for name in ("_FOR_OWNER", "_FOR_READERS"):
        monkeypatch.setattr(warming, name, [])
    monkeypatch.setattr(warming, "MEMORY_SHARE", 1)
    credentials, views, said = Credentials(root), Viewpoints(root), []
    for name in {*credentials.holders(), "analyst"}:
        credentials.issue_token(name, 1)
        credentials.revoke(name)
    credentials.issue_token("Ivan", 1)
    Warming(views, said.append, credentials.holders).catch_up()
    assert {each.rights for each in views.all()} == {
        viewpoints.OWNER,
        viewpoints.rights_of(views.user("ivan")),
    }


def test_an_index_that_does_not_fit_takes_an_idle_one_s_place_or_is_refused(root, monkeypatch):
    views = Viewpoints(root)
    monkeypatch.setattr(memory, "free", lambda: 0 if len(views.all()) > 1 else 1e9)
    with views.of(views.user("ivan")):
        pass
    with views.of(None) as owner:
        with pytest.raises(Unavailable, match="GB free"):
            owner.kept(indexes.decided_network)
        monkeypatch.setattr(viewpoints, "IDLE_SECONDS", 0)
        assert owner.kept(indexes.decided_network).network.edge_types
        assert views.all() == [owner]


def test_users_with_other_rights_share_no_viewpoint(demo, monkeypatch):
    monkeypatch.setattr(viewpoints, "MOST_VIEWPOINTS", 1)
    views, before = Viewpoints(demo.warehouse), set(demo.warehouse.glob("tmp/*"))
    masked = "select bool_and(name = '****') from graph.customer"
    with (
        Warming(views).following(),
        views.of(views.user("admin")) as one,
        views.of(views.user("analyst")) as other,
    ):
        assert [each.cursor().execute(masked).fetchone() for each in (one, other)] == [(False,), (True,)]
    assert not set(demo.warehouse.glob("tmp/*")) - before


def test_a_limited_user_s_rows_never_fill_duckdb_s_buffer(staffed):
    """It then waits for ever, but only on a bank too large for a test."""
    with open_session(staffed.warehouse, "gwen") as session:
        size = "select parse_formatted_bytes(current_setting('streaming_buffer_size')) >= 1e11"
        assert [con.sql(size).fetchall() for con in (session.con, session.cursor())] == [[(True,)]] * 2
