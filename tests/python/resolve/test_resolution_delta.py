"""Resolution by delta against a rebuild; decisions, pipelines and the life of the index."""

import random
import shutil
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest

from effort import some_of
from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.learned.census import TOTAL, Counts
from fincrime_graph.resolve.learned.terms import Terms
from fincrime_graph.resolve.matching.hashes import hashed
from fincrime_graph.resolve.matching.stored_index import StoredIndex
from fincrime_graph.resolve.resolution import cohorts
from fincrime_graph.run import Run
from fincrime_graph.storage.warehouse.runs import RunRecord
from resolution_support import Warehouse, counted, keyed, ordinary, seeds_with
from spark_support import in_process

HOME = {"address": "8 Tern Close", "postcode": "55120", "phone": "6125550188"}
NORA = HOME | {"full_name": "Nora Quillfeather", "date_of_birth": "1984-02-11"}
OTTO = {"full_name": "Otto Brandvold", "date_of_birth": "1951-07-30", "email": "otto.b51@example.org"}
KITE = {"full_name": "Red Kite Ltd", "address": "4 Dock Road", "national_id": "88123047"}
RESULTS = "matching.learned_pairs matching.held_pairs matching.census resolution.groups resolution.merges"
TABLES = [*RESULTS.split(), "matching.learned_runs", "matching.models", "index.parties"]
TWO = [{"pipeline": "main", "sources": None, "line": 2}, {"pipeline": "cards", "sources": "cards", "line": 3}]


@pytest.fixture
def warehouse(tmp_path):
    return Warehouse(tmp_path / "warehouse")


def state(warehouse):
    with warehouse.open() as draft:
        return {table: draft.con.sql(f"from {table} order by all").fetchall() for table in TABLES}


def next_day(rng, records, pool, day):
    """Some leave, return, move in with another, are copied, or take a value that others have."""
    records = [record for record in records if rng.random() > 0.003]
    present = {record["record_key"] for record in records}
    records += rng.sample([record for record in pool if record["record_key"] not in present], 6)
    for number in rng.sample(range(len(records)), 12):
        other, record = rng.choice(records), records[number]
        columns = rng.choice([["address", "postcode", "city"], ["phone"], ["family_name"], ["customer_type"]])
        records[number] = record | {name: other[name] for name in columns}
        if number % 3 == 0:
            many = {"other_phones": [f"202555{rng.randrange(1000, 1040)}" for _ in range(40)]}
            key = {"record_key": f"{rng.choice(['bank', 'cards'])}:{day}-{number}"}
            records += [record | key | (many if number % 2 else {})]
    return records


def test_buckets_change_no_result_and_a_quiet_date_has_none(tmp_path, monkeypatch):
    monkeypatch.setattr("fincrime_graph.resolve.learned.candidates.largest_block", lambda records: 5)
    monkeypatch.setattr("fincrime_graph.resolve.learned.candidates.pair_budget", lambda records, _: records)
    rng, pool, kernels = random.Random(0), ordinary(3_000), set()

    def runner(kernel, buckets):
        for result in in_process(kernel, buckets):
            kernels.add(getattr(kernel, "func", kernel).__name__)
            yield result

    records, alone, spread = pool[:1_500], Warehouse(tmp_path / "a"), Warehouse(tmp_path / "b", runner=runner)
    for day, buckets in ((1, "7"), (2, "2")):
        monkeypatch.setenv("FCG_CHUNKS", buckets)
        records = next_day(rng, records, pool, day)
        assert state(spread.run(records, day)) == state(alone.run(records, day))
        assert kernels == {"block_kernel", "neighbour_kernel", "score_kernel"}
        kernels.clear()
    assert spread.run(records, 3).matches == alone.matches != []
    assert not kernels


@pytest.mark.parametrize("seed", some_of(1, 0))
def test_a_delta_run_equals_a_rebuild(tmp_path, monkeypatch, seed):
    # Small blocks, few candidates and small groups bring the ways of a large bank to a small one.
    monkeypatch.setattr("fincrime_graph.resolve.learned.candidates.largest_block", lambda records: 5)
    monkeypatch.setattr(
        "fincrime_graph.resolve.learned.candidates.pair_budget", lambda records, _: records * 2
    )
    monkeypatch.setattr("fincrime_graph.resolve.resolution.clusters.LARGEST_GROUP", 3)
    shares, affected = [], cohorts.Cohorts.affected

    def noted(self):
        marks = affected(self)
        shares.append(marks.mean())
        return marks

    monkeypatch.setattr(cohorts.Cohorts, "affected", noted)
    rng, pool = random.Random(seed), ordinary(3_000)
    records, verdicts, warehouse = pool[:2_500], [], Warehouse(tmp_path / "delta")
    seeds = seeds_with(
        customer_customer={"merges": seed != 2}, customer_customer_weighted={"enabled": seed > 0}
    )
    seeds = replace(seeds, pipeline_rows=TWO if seed == 1 else [])
    warehouse.run(records, seeds=seeds)
    for day in range(2, 7):
        records = next_day(rng, records, pool, day)
        decided = {key for verdict in verdicts for key in verdict[:2]}
        pairs = [(m["left_key"], m["right_key"]) for m in warehouse.matches]
        for pair in [*rng.sample(pairs, 4), [record["record_key"] for record in rng.sample(records, 2)]]:
            if not decided & set(pair):
                verdicts.append((*pair, rng.random() < 0.5))
                decided |= set(pair)
        warehouse.run(records, day, seeds, verdicts=verdicts, skip_index=day == 4)
        if day != 4:
            assert shares[-1] < 0.6
            shutil.copytree(warehouse.folder, tmp_path / str(day))
            monkeypatch.setenv("FCG_CHUNKS", str(day))
            rebuilt = Warehouse(tmp_path / str(day)).run(records, day, seeds, verdicts=verdicts, rebuild=True)
            monkeypatch.delenv("FCG_CHUNKS")
            assert shares[-1] == 1
            assert state(warehouse) == state(rebuilt)


def test_a_rejection_holds_across_the_cluster(warehouse):
    records = keyed(NORA, NORA, NORA | {"email": "nq84@example.org"}, NORA | {"email": "nq84@example.org"})
    assert warehouse.run(records).together(*(f"case:{n}" for n in range(4)))
    for one, other in combinations(range(4), 2):
        run = warehouse.run(records, day=2, verdicts=[(f"case:{one}", f"case:{other}", False)])
        assert not run.together(f"case:{one}", f"case:{other}")
        assert run.match(f"case:{one}", f"case:{other}") is None


def test_an_approval_outranks_vetoes_and_kinds_and_outlasts_a_record(warehouse):
    verdicts = [("case:0", "case:1", True), ("case:1", "case:2", True)]
    records = keyed(NORA, OTTO, KITE, KITE)
    assert warehouse.run(records, verdicts=verdicts).together("case:0", "case:1", "case:2", "case:3")
    assert warehouse.query("select step, decision_id from resolution.merges order by all") == [
        (1, 1),
        (2, 2),
        (3, None),
    ]
    del records[1]
    assert warehouse.run(records, day=2, verdicts=verdicts).together("case:0", "case:2", "case:3")
    assert not warehouse.run(records, day=3).together("case:0", "case:2")


def test_an_approval_across_kinds_does_not_join_a_rejected_pair(warehouse):
    verdicts = [("case:1", "case:2", True), ("case:0", "case:3", False)]
    run = warehouse.run(keyed(NORA, NORA, KITE, KITE), verdicts=verdicts)
    assert run.together("case:1", "case:2")
    assert not run.together("case:0", "case:3")
    assert run.match("case:0", "case:1")["evidence"]["held_by"] == ["rejected"]


def test_pipelines_have_their_own_records_rulesets_and_models(warehouse):
    seeds = seeds_with(customer_customer_weighted={"enabled": True, "pipelines": "Cards"})
    records = keyed(NORA, NORA) + keyed(NORA, NORA, prefix="cards:")
    run = warehouse.run(records, seeds=replace(seeds, pipeline_rows=TWO))
    assert run.together("case:0", "case:1") and run.together("cards:0", "cards:1")
    assert not run.together("case:0", "cards:0")
    assert [(m["ruleset"], m["left_key"]) for m in run.matches] == [
        ("customer_customer", "cards:0"),
        ("customer_customer", "case:0"),
        ("customer_customer_weighted", "cards:0"),
    ]
    assert run.query("select pipeline, records from matching.models order by all") == [
        ("cards", 2),
        ("main", 2),
    ]
    assert "different pipelines" in run.explain("case:0", "cards:0")["Pipelines"].lines[0]


def test_a_changed_threshold_reroutes_records_that_did_not_change(warehouse):
    assert warehouse.run(keyed(NORA, NORA)).together("case:0", "case:1")
    strict = seeds_with(customer_customer={"auto_threshold": Decimal(1), "merges": False})
    assert not warehouse.run(keyed(NORA, NORA), day=2, seeds=strict).together("case:0", "case:1")


def test_skipping_the_index_skips_matching_until_the_next_run(warehouse):
    assert warehouse.run(keyed(NORA, NORA), skip_index=True).matches == []
    assert "matching is skipped" in warehouse.notices[-1]
    assert warehouse.run(keyed(NORA, NORA), day=2).together("case:0", "case:1")
    warehouse.run(keyed(NORA, NORA, OTTO, OTTO), day=3)
    assert len(warehouse.run(keyed(NORA, NORA, OTTO, NORA), day=3, skip_index=True).matches) == 1
    assert warehouse.run(keyed(NORA, NORA, OTTO, NORA), day=4).together("case:0", "case:1", "case:3")


@pytest.mark.parametrize("reconciles", [True, False])
def test_reconciliation_restores_rows_that_the_index_lost(warehouse, reconciles):
    records = ordinary(3_000)[:1_200]
    with warehouse.run(records).open() as draft:
        with draft.evaluated("from index.parties order by node_id offset 3") as rows:
            draft.write_history("index.parties", f"from {rows}", ["node_id"])
        draft.folder.publish(draft.manifest)
    warehouse.run(records, day=2, skip_reconciliation=not reconciles)
    assert warehouse.query("select count(*) from index.parties") == [(1_200 if reconciles else 1_197,)]
    assert any("did not agree with 3 records" in notice for notice in warehouse.notices) == reconciles


@pytest.mark.parametrize("rows", ["limit 1", "union all select node_id from graph.customer"])
def test_validation_runs_even_without_reconciliation(warehouse, rows):
    with warehouse.run(keyed(NORA, OTTO)).open() as draft:
        run = Run(draft, None, RunRecord(""), None, {"skip_reconciliation": True}, False, print)
        with pytest.raises(Refusal, match="is not valid"):
            StoredIndex(run, "trial", "customer", "").load(f"select node_id from graph.customer {rows}")


def test_a_count_is_amended_when_it_drifts_by_a_quarter():
    then = Counts(np.array([TOTAL, 1, 2, 3, 4]), np.array([100, 40, 40, 2, 3]))
    now = Counts(np.array([TOTAL, 1, 2, 4, 5]), np.array([120, 50, 51, 3, 900]))
    counts, amended = then.amended(now, 0.25)
    assert counts.of(np.array([TOTAL, 1, 2, 3, 4, 5, 6])).tolist() == [100, 40, 51, 1, 3, 900, 1]
    assert amended.tolist() == [2, 3, 5]


def test_terms_come_back_from_their_table(warehouse):
    records = next_day(random.Random(0), ordinary(3_000)[:300], ordinary(3_000), 1)
    with warehouse.run(records).open() as draft:
        for terms in (population.parties.terms() for population in counted(draft.con)):
            again = Terms.from_table(terms.kind, terms.to_table())
            assert again.parts.keys() == terms.parts.keys()
            for name, held in terms.parts.items():
                assert again.parts[name].lists.items.tolist() == held.lists.items.tolist()
                assert again.parts[name].owners.tolist() == held.owners.tolist()


def test_a_hash_depends_on_its_text_alone():
    rng = random.Random(0)
    texts = sorted({"".join(rng.choices("abø", k=rng.randint(0, 30))) for _ in range(2_000)})
    together = hashed(pa.array(["x", *texts]).slice(1)).tolist()
    assert together == [hashed(pa.array([text]))[0] for text in texts]
    assert len(set(together)) == len(texts)
