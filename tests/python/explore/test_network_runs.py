"""Stored metrics from date to date, and the commands on the demo."""

import json
from dataclasses import replace
from datetime import date
from types import SimpleNamespace

import duckdb
import pytest
from typer.testing import CliRunner

from fincrime_graph.cli import app
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.memory import TABLES, Network
from fincrime_graph.explore.network.run import keep_metrics
from fincrime_graph.explore.network.tables import COLUMNS, METRICS, lagging
from fincrime_graph.privacy.access import open_session, reading
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.reader import connect

MEASURES = ", ".join(COLUMNS)


def run_star(root, day, leaves, settings="3, 7", asked=False, erased=False):
    """Publishes a star around node 0. Returns the day of its metrics, the centre's degree and the nodes without any."""
    with duckdb.connect() as con, open_draft(con, root, date(2024, 1, day)) as draft:
        if draft.manifest.business_date < max(draft.manifest.configurations, default=""):
            draft.rewind()
        nodes = f"select range as node_id, 'n' as node_type, '' as record_key, '' as label from range({leaves + 1})"
        edges = f"select 'e' edge_type, range source_node_id, 0::bigint target_node_id from range(1, {leaves + 1})"
        for element, rows, key in [("node", nodes, "node_id"), ("edge", edges, "source_node_id")]:
            draft.write_history(name := f"graph.{element}s", rows, [key])
            draft.tables[name] = replace(draft.tables[name], element=element)
        draft.write_table(
            "config.metrics", f"from (values ({settings})) as t (every_run_up_to_edges, refresh_days)"
        )
        if erased:
            draft.tables[METRICS] = replace(draft.tables[METRICS], fingerprint="")
        summary = keep_metrics(SimpleNamespace(draft=draft, full_refresh=False, flag=lambda _: asked))
        draft.manifest.configurations[draft.manifest.business_date] = "same"
        draft.folder.publish(draft.manifest)
        dated = (
            "select max(day(computed_on)), max(degree), countif(computed_on is null) from graph.node_metrics"
        )
        (found,) = con.execute(dated).fetchall()
        assert bool(lagging(draft.manifest)) != summary.endswith("rows")
        return found


def test_metrics_are_current_while_small_and_then_follow_their_cadence(tmp_path):
    assert run_star(tmp_path, 1, leaves=2) == (1, 2, 0)
    assert run_star(tmp_path, 2, leaves=3) == (2, 3, 0)
    stored = {*tmp_path.glob(f"data/{METRICS}/*")}
    assert run_star(tmp_path, 3, leaves=3) == (3, 3, 0)
    assert run_star(tmp_path, 4, leaves=4) == (3, 3, 1)
    assert run_star(tmp_path, 9, leaves=5) == (3, 3, 2)
    assert {*tmp_path.glob(f"data/{METRICS}/*")} == stored != set()
    for day, computed_on in [(1, None), (2, 2), (5, 3)]:
        with connect(tmp_path, date(2024, 1, day)) as con:
            assert con.sql("select max(day(computed_on)) from graph.node_metrics").fetchall() == [
                (computed_on,)
            ]
    assert run_star(tmp_path, 10, leaves=6) == (10, 6, 0)
    # A corrected date, a rewind, a request and an erasure.
    assert run_star(tmp_path, 10, leaves=7) == (10, 7, 0)
    assert run_star(tmp_path, 9, leaves=5) == (9, 5, 0)
    assert run_star(tmp_path, 11, leaves=8, asked=True) == (11, 8, 0)
    assert run_star(tmp_path, 12, leaves=7, erased=True) == (12, 7, 0)


def test_without_a_cadence_a_large_graph_waits_to_be_asked(tmp_path):
    assert run_star(tmp_path, 1, 5, "3, null") == (None, None, 6)
    assert run_star(tmp_path, 2, 5, "3, null", asked=True) == (2, 5, 0)
    assert run_star(tmp_path, 30, 6, "3, null") == (2, 5, 1)
    with pytest.raises(Refusal, match=r"metrics\.csv"):
        run_star(tmp_path, 31, 6, "-1, 7")


@pytest.fixture(scope="module")
def fcg(demo):
    def invoke(*args, rows=True):
        arguments = [*map(str, args), *(["--format", "json"] if rows else [])]
        result = CliRunner().invoke(app, arguments, env=demo.env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if rows else result.output

    return invoke


@pytest.fixture(scope="module")
def limited(demo):
    """A user of one jurisdiction, published without the cost of a run."""
    ((place,),) = demo.query("select mode(jurisdiction) from graph.customer")
    with duckdb.connect() as con, open_draft(con, demo.warehouse, date(2024, 1, 3)) as draft:
        ann = f"replace ('ann' as user_name, 'investigator' as role, '{place}' as jurisdictions, 9 as line)"
        users = f"from config.users union all select * {ann} from config.users where role = 'analyst'"
        draft.write_history("config.users", users, draft.tables["config.users"].key)
        draft.folder.publish(draft.manifest)
    return place


def test_a_run_stores_the_metrics_of_its_graph(demo, fcg):
    stored = f"select node_type, record_key, label, {MEASURES} from graph.node_metrics order by pagerank desc, node_id"
    assert fcg("query", stored) == fcg("metrics", "--top", 0)
    assert demo.query("select distinct computed_on from graph.node_metrics") == [(date(2024, 1, 3),)]
    ((then, dated),) = demo.query(
        "select count(*), count(degree) from graph.node_metrics", as_of="2024-01-01"
    )
    assert dated == 0
    with pytest.raises(Refusal, match="one of: account, case"):
        fcg("metrics", "--node-type", "client")
    assert len(fcg("metrics", "--top", 0, "--as-of", "2024-01-01")) == then != len(fcg("query", stored))
    with Folder(demo.warehouse).reading() as manifest:
        assert not lagging(manifest)


def test_metrics_tell_nothing_that_a_user_may_not_see(demo, fcg, limited):
    summary = """select node_type, count(*), sum(degree), count(distinct community_id), count(computed_on) as dated
        from graph.nodes inner join graph.node_metrics using (node_id, node_type, record_key, label)
        group by all order by all"""
    assert fcg("query", summary, "--user", "analyst") == fcg("query", summary)
    hidden = "select node_id, label from graph.node_metrics where node_type = 'derived_entity'"
    owners = {value for row in fcg("query", hidden) for value in row.values()}
    assert owners.isdisjoint(
        value for row in fcg("query", hidden, "--user", "analyst") for value in row.values()
    )

    seen = fcg("query", f"select distinct {MEASURES}, computed_on from graph.node_metrics", "--user", "ann")
    assert seen == [dict.fromkeys([*COLUMNS, "computed_on"])]
    own = fcg("metrics", "--top", 0, "--user", "ann")
    pairs = """select count(distinct (source_node_id, target_node_id)) as n from graph.edges
        where source_node_id <> target_node_id and edge_type <> 'screening_hit'"""
    assert (
        sum(row["in_degree"] for row in own)
        == fcg("query", pairs, "--user", "ann")[0]["n"]
        < fcg("query", pairs)[0]["n"]
    )


def test_a_path_shows_only_what_its_user_may_see(demo, fcg, limited):
    holders = (
        "select min(source_key) from graph.has_account inner join graph.customer on record_key = source_key"
    )
    ((own,),), ((other,),) = (
        demo.query(f"{holders} where jurisdiction {op} '{limited}'") for op in ("=", "<>")
    )
    steps = fcg("path", own, other, "--max-hops", 20)
    assert [steps[0]["record_key"], steps[-1]["record_key"]] == [own, other]
    assert [step["hop"] for step in steps] == list(range(len(steps)))
    redacted = fcg("path", own, other, "--max-hops", 20, "--user", "analyst")
    assert (len(redacted), redacted[0]["label"]) == (len(steps), own)
    refusals = set()
    for key in (other, "bank:nobody", "it's\0", "\udcff"):
        with pytest.raises(Refusal, match="not that of any node") as refusal:
            fcg("path", own, key, "--user", "ann")
        refusals.add(str(refusal.value))
    assert len(refusals) == 1
    assert fcg("path", own, other, "--max-hops", 1, "--edge-type", "has_account") == []
    assert "no such path" in fcg("path", own, other, "--edge-type", "in_case", rows=False)
    logged = fcg(
        "query", "select query, rows from audit.access_log where command = 'path' order by read_id limit 1"
    )
    assert logged == [{"query": f"{own} {other}", "rows": len(steps)}]


def test_a_cleared_hit_is_no_path_at_once(demo, fcg):
    ((key, entry, source, target),) = demo.query("""
        select source_key, target_key, source_node_id, target_node_id from graph.screening_hit
        where source_type = 'customer' and category = 'sanctions'
        qualify count(*) over (partition by source_key) = 1 order by all limit 1""")
    _, hit = fcg("path", key)
    assert (hit["record_key"], hit["edge_type"], hit["direction"]) == (entry, "screening_hit", "out")
    assert hit["detail"] == "sanctions, pending"
    with reading(demo.warehouse, "analyst", "test", tables=TABLES) as read:
        network = Network.read(read.con)
    assert len(network.path([source], [target], 1)) == 2

    fcg("review", "reject", key, entry, "--user", "admin", "--reason", "Another person.", rows=False)
    assert fcg("path", key, "--max-hops", 1) == fcg("path", key, "--max-hops", 1, "--user", "analyst") == []
    assert len(fcg("path", key, "--max-hops", 1, "--as-of", "2024-01-02")) == 2
    with open_session(demo.warehouse, "analyst") as session:
        session.show(TABLES)
        assert network.refreshed(session.con).path([source], [target], 1) == []
