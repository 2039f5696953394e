"""The screening step: deltas against rebuilds through the library, then the whole of it in dbt."""

import hashlib
import json
import random
from contextlib import contextmanager
from datetime import date
from types import SimpleNamespace

import pytest

from dbt_project import ROOT
from effort import some_of
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.delimited import read_rows
from fincrime_graph.ingest.landing.load import load_landing
from fincrime_graph.ingest.lists.entries import assemble
from fincrime_graph.names.lexicon import SEEDS
from fincrime_graph.screening import engine
from fincrime_graph.screening.misses import misses
from fincrime_graph.screening.run import screen_parties
from fincrime_graph.storage.warehouse.runs import RunRecord
from landing_support import D1, D2, D3, D4, Bank, seed_line
from lists_support import ofac, sdn

NAMES = [
    f"{given} {family}"
    for given in ("Arkady", "Evaristo", "Thessaly")
    for family in ("Velmoret", "Quintanal", "Drazhenko", "Ombrescu")
]
NO_TEXTS = "null::varchar[]"
NODES = {
    "customer": f"""
        select *, full_name as name, {NO_TEXTS} as other_names, {NO_TEXTS} as other_identifiers,
            {NO_TEXTS} as other_addresses
        from staging.customers""",
    "derived_entity": f"""
        select record_key, counterparty_name as name, counterparty_address as address, counterparty_account_id,
            counterparty_country as country, {NO_TEXTS} as other_names, {NO_TEXTS} as other_addresses
        from staging.transactions""",
    "external_entity": "from staging.external_entities",
    "list_entry": "from assembled",
}


class ScreenedBank(Bank):
    """Loads and screens without dbt. `lists` has each list's category, enabled, threshold and auto_threshold."""

    def __init__(self, root):
        super().__init__(root)
        self.lists = {name: ["sanctions", True, None, None] for name in ("ofac", "un", "opensanctions")}
        self.lists["icij"] = ["leak", True, None, None]

    def run(self, day, code="", full_refresh=False):
        self.notices = []
        with self._configured(day) as draft:
            run = SimpleNamespace(
                draft=draft,
                record=RunRecord(day),
                flag=lambda name: False,
                landing=self.landing,
                full_refresh=full_refresh,
                follows_on=not full_refresh,
                option=lambda name: ["ofac.sdn", "bank.customers"] * (name == "accept_drop"),
                notice=lambda kind, message: self.notices.append(message),
            )
            load_landing(run)
            assemble(draft.con, "staging.list_entries", "staging.list_details", print).create("assembled")
            for name, query in NODES.items():
                draft.write_history(f"graph.{name}", query, ["record_key"])
            self.record = {row["list"]: row for row in screen_parties(run, code).to_arrow_table().to_pylist()}
            draft.folder.publish(draft.manifest)
        return self

    @property
    def pairs(self):
        return self.query("select record_key, list_key, score, evidence from screening.pairs order by all")

    @contextmanager
    def _configured(self, day):
        with self._draft(day) as draft:
            for seed in SEEDS:
                [path] = ROOT.glob(f"seeds/*/{seed}.csv")
                draft.con.from_arrow(read_rows(path, [])).create(f"config.{seed}")
            draft.con.execute("""
                create table config.lists (
                    line int, list text, category text, enabled bool, threshold double, auto_threshold double
                )""")
            rows = [[line, name, *row] for line, (name, row) in enumerate(self.lists.items(), 2)]
            draft.con.executemany("insert into config.lists values (?, ?, ?, ?, ?, ?)", rows)
            yield draft


def customers(names):
    return "customer_id,full_name\n" + "".join(f"{id},{name}\n" for id, name in names.items())


def leak(names):
    return "node_id,name\n" + "".join(f"{id},{name}\n" for id, name in names.items())


@pytest.fixture
def scored(monkeypatch):
    """The sizes of the two sides in each call of the real engine."""
    calls, screen = [], engine.screen

    def counting(subjects, entries, *args, **options):
        calls.append((len(subjects), len(entries)))
        return screen(subjects, entries, *args, **options)

    monkeypatch.setattr(engine, "screen", counting)
    return calls


@pytest.mark.parametrize("seed", some_of(1, 2))
def test_deltas_reruns_and_corrections_equal_a_rebuild(tmp_path, seed):
    dice = random.Random(seed)
    bank = ScreenedBank(tmp_path / "daily")
    files = {
        ("bank", "customers.csv"): customers,
        ("ofac", "sdn.csv"): lambda names: sdn(*names.items()),
        ("icij", "nodes-officers.csv"): leak,
    }
    state = {file: dict(enumerate(dice.choices(NAMES, k=8))) for file in files}
    results = []
    for step, day in enumerate([D1, D2, D2, D3, D3, D4]):
        for source, file in dice.sample(list(files), 2) if step else files:
            names = state[source, file]
            del names[dice.choice(list(names))]
            names |= {dice.randrange(10): dice.choice(NAMES) for _ in range(2)}
            bank.land(day, file, files[source, file](names), source)
        bank.lists["ofac"][2] = dice.choice([None, None, None, 0.6])
        bank.lists["icij"][1] = step != 3
        results.append(bank.run(day).pairs)

        rebuilt = ScreenedBank(tmp_path / f"rebuilt{step}")
        rebuilt.landing, rebuilt.lists = bank.landing, bank.lists
        assert rebuilt.run(day).pairs == results[-1]
        versions = [{name: row["list_version"] for name, row in b.record.items()} for b in (bank, rebuilt)]
        assert versions[0] == versions[1]
    assert bank.run(D4).pairs == bank.run(D4, full_refresh=True).pairs == results[-1]
    assert all(results) and len(set(map(tuple, results))) > 3


def test_only_changes_are_scored(tmp_path, scored):
    bank, names = ScreenedBank(tmp_path), dict(enumerate(NAMES[:5]))
    listed = list(enumerate(NAMES[3:10]))

    def calls(*args, **options):
        scored.clear()
        bank.run(*args, **options)
        return scored

    bank.land(D1, "customers.csv", customers(names))
    assert calls(D1) == [] and bank.query("from screening.subjects") == [] and bank.record == {}
    bank.land(D1, "sdn.csv", sdn(*listed), "ofac")
    assert calls(D1) == [(5, 7)]
    assert bank.said("came without alt.csv")
    assert calls(D1) == calls(D2) == []
    bank.land(D3, "sdn.csv", sdn(*listed[1:], (0, NAMES[3], "Gender Male."), (20, NAMES[0])), "ofac")
    bank.land(D3, "customers.csv", customers(names | {1: NAMES[9], 7: NAMES[11]}))
    assert calls(D3) == [(6, 1), (2, 7)]
    assert (bank.record["ofac"]["changed_subjects"], bank.record["ofac"]["changed_entries"]) == (2, 1)
    rules = bank.record["ofac"]["rules"]
    assert calls(D4, code="edited") == [(6, 8)] and bank.record["ofac"]["rules"] != rules
    assert calls(D4, code="edited", full_refresh=True) == [(6, 8)]


def test_a_person_with_nothing_personal_may_be_a_firm_or_a_vessel(tmp_path):
    bank = ScreenedBank(tmp_path)
    rows = "1,Cimora,\n2,Clara Winslow,\n3,Clara Winslow,F\n"
    bank.land(D1, "customers.csv", f"customer_id,full_name,gender\n{rows}")
    bank.land(D1, "sdn.csv", ofac({0: 1, 1: "CIMORA"}, {0: 2, 1: "CLARA WINSLOW", 2: "vessel"}), "ofac")
    assert [pair[:2] for pair in bank.run(D1).pairs] == [("bank:1", "ofac:1"), ("bank:2", "ofac:2")]


def test_a_miss_is_explained_by_its_stage(tmp_path):
    bank = ScreenedBank(tmp_path)
    bank.land(D1, "customers.csv", "customer_id,full_name,date_of_birth\n1,David Brown,1996-11-18\n2,,\n")
    listed = sdn((1, "BROWN, David", "DOB 1948."))[:-1] + ofac({0: 2, 1: "DAVID BROWN", 2: "vessel"})
    bank.land(D1, "sdn.csv", listed, "ofac")
    bank.land(D1, "nodes-officers.csv", leak({1: "David Brown"}), "icij")
    assert bank.run(D1).pairs == []

    def why(entry, record="bank:1"):
        with bank._configured(D1) as draft:
            [miss] = misses(draft.con, record, entry)
        return miss

    assert why("ofac:1").reason == "No hit (score): the threshold is 0.8. The pair scores 0.67."
    assert why("ofac:1").evidence["adjustments"] == {"common name": -0.15, "birth apart": -0.18}
    assert "(kinds)" in why("ofac:2").reason
    assert "(strict)" in why("icij:1").reason
    assert "(not screened)" in why("ofac:1", "bank:2").reason
    bank.lists["ofac"][1] = False
    assert "(list disabled)" in why("ofac:1").reason


def test_bad_rows_of_the_lists_seed_are_refused_by_line(tmp_path):
    bank = ScreenedBank(tmp_path)
    bank.lists = {
        "ofac": ["sanctions", True, None, 0.99],
        "un": ["sanctions", True, 80, None],
        "icij": ["leak", True, None, 0.5],
        "opensanction": ["sanctions", True, None, None],
    }
    with pytest.raises(Refusal) as refusal:
        bank.run(D1)
    expected = ["no row for opensanctions", "2: sanctions hits", "3: a threshold", "4: auto_", "5: no row"]
    assert all(words in line for words, line in zip(expected, str(refusal.value).splitlines(), strict=True))


def test_hits_edges_and_the_auditors_question_in_dbt(project):
    project.seed("sources", seed_line("sources", source="exits"))
    row = {"source": "exits", "extract": "exits", "pattern": "exits", "input_table": "list_entries"}
    project.seed("source_files", seed_line("source_files", **row))
    project.seed("lists", "exits,internal,true,,0.9")
    project.land("exits", D1, "exits.csv", "entry_id,name,date_of_birth\n1,Thessaly Ombrescu,1980-01-02\n")
    project.land("icij", D1, "nodes-entities.csv", leak({5: "Tervalon Petrochemical Ltd"}))
    first = [
        project.land(
            "ofac", D1, "sdn.csv", sdn((1, "VELMORET, Arkady", "DOB 1968."), (2, "DRAZHENKO, Vasyl"))
        ),
        project.land("ofac", D1, "alt.csv", ofac({0: 2, 1: 1, 3: "QUINTANAL, Evaristo"}, width=5)),
    ]
    people = """
        customer_id,full_name,date_of_birth,customer_type,is_customer
        C1,Arkady Velmoret,1968-04-12,,
        C2,Arkadi Velmoret,1968-11-30,,false
        C3,Thessaly Ombrescu,1980-01-02,,
        C4,Tervalon Petrochemical Limited,,organisation,
        C5,Marisol Fairbrother,,,
    """
    project.land("bank", D1, "customers.csv", people)
    project.land("bank", D1, "accounts.csv", "account_id\nA1\n")
    payment = f"transaction_id,ts,account_id,amount,counterparty_name\nT1,{D1},A1,-5,Evaristo Quintanal\n"
    project.land("bank", D1, "transactions.csv", payment)
    project.run(D1)
    hits = """
        select if(record_type = 'customer', record_key, record_type), list_key, category, route, status
        from matching.screening_hits order by all"""
    expected = [
        ("bank:C1", "ofac:1", "sanctions", "review", "pending"),
        ("bank:C2", "ofac:1", "sanctions", "review", "pending"),
        ("bank:C3", "exits:1", "internal", "auto", "accepted"),
        ("bank:C4", "icij:5", "leak", "review", "pending"),
        ("derived_entity", "ofac:2", "sanctions", "review", "pending"),
    ]
    assert project.query(hits) == expected
    assert project.query("select count(*) from graph.edges where edge_type = 'screening_hit'") == [(5,)]

    project.land("ofac", D3, "sdn.csv", sdn((2, "DRAZHENKO, Vasyl"), (3, "FAIRBROTHER, Marisol")))
    project.land("bank", D3, "customers.csv", people + "    C6,Ina Plainwood,,,\n")
    project.run(D3)

    def asked(customer, day):
        columns = "business_date, list_version, result, list_key"
        where = f"record_key = 'bank:{customer}' and list = 'ofac'"
        return project.query(f"select {columns} from audit.screenings where {where}", as_of=day)

    hashes = sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in first)
    then = date.fromisoformat(D1), hashlib.sha256("".join(hashes).encode()).hexdigest()
    assert asked("C1", D1) == asked("C1", D2) == [(*then, "pending", "ofac:1")]
    assert asked("C5", D1) == [(*then, "clear", None)] and asked("C6", D1) == []
    [(day, version, *result)] = asked("C5", D3)
    assert (str(day), result) == (D3, ["pending", "ofac:3"]) and version != then[1]
    assert [asked(customer, D3)[0][2] for customer in ("C1", "C6")] == ["clear", "clear"]
    assert project.query(hits, as_of=D1) == expected

    def data_tests(ok):
        project.dbt(
            "test", "--select", "screening_sanctions_go_to_review", "screening_edges_reconcile", ok=ok
        )
        results = json.loads((project.root / "target" / "run_results.json").read_text())["results"]
        return [result["status"] for result in results if result["unique_id"].startswith("test.")]

    assert data_tests(ok=True) == ["pass", "pass"]
    for file, right, wrong in [
        ("models/matching/screening/screening_hits.sql", "'auto', 'review'", "'auto', 'auto'"),
        ("models/graph/edges/screening_hit.sql", "status <> 'rejected'", "list <> 'icij'"),
    ]:
        project.write(file, (project.root / file).read_text().replace(right, wrong))
    project.run(D3)
    assert data_tests(ok=False) == ["fail", "fail"]
    assert "No hit (" in project.fcg("explain", "ofac:3", "bank:C1").stdout
