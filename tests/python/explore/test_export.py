"""One bank with awkward values, exported on its first date and, whole and as a delta, on its second."""

import json
import stat
import subprocess
from dataclasses import replace
from datetime import date

import pytest
from typer.testing import CliRunner

import fincrime_graph
from dbt_project import DbtProject
from export_support import (
    applied,
    assert_same,
    load_rdf,
    read_graphml,
    read_neo4j,
    read_parquet,
    read_pgx,
    read_rdf,
    shown,
)
from fincrime_graph.cli import app
from fincrime_graph.errors import Refusal
from fincrime_graph.explore.export import Format, pgx
from fincrime_graph.explore.export.graph import read_graph
from fincrime_graph.explore.export.pgx_seeds import Published, checked_seeds
from fincrime_graph.explore.export.run import export
from fincrime_graph.privacy.access import Denied, open_session, querying
from fincrime_graph.privacy.lineage.rdf import iri
from fincrime_graph.storage.files import appearing
from java_support import POMS, java
from lists_support import sdn

D1, D2 = "2024-01-01", "2024-01-02"
TWIN = "Marit Oldervik,1980-03-04,8003041,447700900123"
CUSTOMERS = f"""
    customer_id,full_name,date_of_birth,national_id,phone,occupation,jurisdiction
    G1,{TWIN},{{job}},GB
    TWIN,{TWIN},,{{out}}
    G2,Tomas Brekhus,1975-03-04,7507092,,,GB
    G 3/é,Tervalon Petrochemical,,,,,GB
    U1,Dara Usonly,1966-03-04,6605214,,{{job}},US
    OUT,Mia Moved,,,,,{{out}}
    IN,Ivo Arrived,,,,,{{into}}
    {{last}},Lena {{last}},,,,,GB
"""
ACCOUNTS = (
    "account_id,currency,jurisdiction\nA1,GBP,GB\nA2,GBP,GB\nAJ,GBP,GB\nAOUT,GBP,{out}\nAIN,GBP,{into}\n"
)
TRANSACTIONS = "transaction_id,ts,account_id,amount,counterparty_account_id,counterparty_name\n"
TEXTS = [
    *(
        "",
        " ",
        " padded\t",
        "line\nfeed",
        "cr\rlf\r\n",
        '"quoted", "',
        "back\\slash\\",
        '\\"',
        "\\u0041",
        "a;b|c,d",
    ),
    *("\x01\x1f\x7f", "nul\0", "\ufffe\uffff\u2028\x85😀", "<a>&amp;]]>", "%22%25", "=1+1", "null", "#'`$x"),
]


def text(value):
    return " || ".join(["''", *(f"chr({ord(each)})" for each in value)])


# Every row changes on the second date, so that a delta carries each value too.
ODDITY = f"""
    select
        n || t as record_key, t as label, t as "order", t as "größe²", n as id, n as "START_ID", n as degree,
        business_date() as "key", if(n % 2 = 0, t, null) as maybe,
        [[t, 'x', t], [t], [], ['', t, ''], [null, t], null][n % 6 + 1] as items,
        [[2, 1], [], [9223372036854775807]][n % 3 + 1] as numbers, [1.10, 123456789012345678.91] as prices,
        [0.1, -12345678901234567890.1234, 99999999999.9999, 0][n % 4 + 1]::decimal(38, 4) as money,
        [0.1, 1e-300, 'nan', 'inf', '-inf', 1e22][n % 6 + 1]::double as ratio,
        9223372036854775807 - n as big, n % 2 = 0 as flag, {{'a': t, 'b': [1.5]}} as nested,
        timestamp '2024-01-01 10:00:00.000001' + to_days(n) as moment, [date '0001-01-01'] as days
    from (values {", ".join(f"({n}, {text(each)})" for n, each in enumerate(TEXTS))}) as texts (n, t)"""
ODD_EDGE = """
    select 'oddity' as source_type, record_key as source_key, 'customer' as target_type, 'bank:G1' as target_key,
        'only' as edge_key, "order" as type, items, money, "key" as day, id as "from", label as "To"
    from {{ ref('oddity') }}"""
READERS = {
    "masked": {"user": "masked"},
    "marketing": {"user": "gb", "purpose": "marketing"},
}


def fcg(bank, *args):
    result = CliRunner(env={"FCG_WAREHOUSE": str(bank.warehouse)}).invoke(app, list(map(str, args)))
    assert result.exit_code == 0, result.exception or result.output
    return result.output


def ask(bank, sql):
    with querying(bank.warehouse, None, sql) as read:
        return read.con.execute(sql).fetchall()


def land(bank, day, **values):
    bank.land("bank", day, "customers.csv", CUSTOMERS.format(**values))
    bank.land("bank", day, "accounts.csv", ACCOUNTS.format(**values))


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    bank = DbtProject(tmp_path_factory.mktemp("export"))
    bank.out = bank.root.parent / "out"
    bank.write("models/graph/nodes/oddity.sql", ODDITY)
    bank.write("models/graph/edges/odd_edge.sql", ODD_EDGE)
    bank.seed("providers", 'node,device,,,"model:string,seen:date"', 'edge,uses,customer,device,"since:date"')
    bank.seed("roles", "viewer,true,false,false,false,false,false,false,false")
    bank.seed(
        "users", "gb,investigator,GB,*", "masked,analyst,GB,*", "viewer,viewer,*,*", "moves,investigator,GB,*"
    )
    bank.write("seeds/export/pgx_properties.csv", "label,property,published_name,published_type\n")
    land(bank, D1, job="baker", out="GB", into="US", last="Leaver")
    bank.land(
        "bank", D1, "account_holders.csv", "account_id,customer_id\nA1,G1\nA2,G2\nAJ,G1\nAJ,U1\nAOUT,OUT\n"
    )
    legs = "T1,{0} 10:00,A1,-10.10,A2,\nT2,{0} 11:00,AOUT,-2,X1,Grocer\nT3,{0} 12:00,AIN,3,X2,Diner\n"
    bank.land("bank", D1, "transactions.csv", TRANSACTIONS + legs.format(D1))
    consents = "customer_id,purpose,granted,ts\nG1,marketing,true,2023-01-01\nG2,marketing,true,2023-01-01\n"
    bank.land("bank", D1, "consents.csv", consents)
    bank.land("ofac", D1, "sdn.csv", sdn((1, "TERVALON PETROCHEMICAL")))
    bank.run(D1)
    export_first_date(bank)
    land_second_date(bank, consents)
    bank.run(D2)
    bank.second = shown(bank.warehouse)
    return bank


def export_first_date(bank):
    # History never learns of these decisions, since they are undone before the next run.
    for action, *keys in [("merge", "bank:G2", "bank:G 3/é"), ("reject", "bank:G 3/é", "ofac:1")]:
        fcg(bank, "review", action, *keys, "--user", "admin", "--reason", "Checked")
    bank.first = shown(bank.warehouse)
    for format in Format:
        export(bank.warehouse, format, bank.out / f"{format}-1", metrics=False)
    for name, options in (
        READERS | {"moves": {"user": "moves"}, "metrics": {"recipient": "Metrics"}}
    ).items():
        export(bank.warehouse, "parquet", bank.out / f"{name}-1", **options)
    for (decision,) in ask(bank, "select decision_id from review.decisions"):
        fcg(bank, "review", "undo", decision, "--user", "admin", "--reason", "Mistaken")


def land_second_date(bank, consents):
    (users,) = bank.root.glob("seeds/**/users.csv")
    users.write_text(users.read_text().replace("moves,investigator,GB", "moves,investigator,US"))
    land(bank, D2, job="cook", out="US", into="GB", last="Newcomer")
    bank.land("bank", D2, "transactions.csv", f"{TRANSACTIONS}T4,{D2} 10:00,A1,-4,X1,Grocer\n")
    bank.land("bank", D2, "consents.csv", f"{consents}G2,marketing,false,{D2}\n")


def delta(bank, format):
    export(bank.warehouse, format, bank.out / f"{format}-delta", is_delta=True, metrics=False)
    return bank.out / f"{format}-delta"


def keys(elements, label):
    return {row["record_key"][5:] for (kind, _), row in elements.items() if kind == label}


def test_the_dates_differ_in_every_way(bank):
    def types(ids):
        return {label for label, _ in ids}

    assert {"customer", "entity", "similar_to"} <= types(bank.first.keys() - bank.second.keys())
    assert {"customer", "transaction", "screening_hit"} <= types(bank.second.keys() - bank.first.keys())
    assert {row["label"] for (label, _), row in bank.second.items() if label == "oddity"} == {*TEXTS}


@pytest.mark.parametrize("format", ["parquet", "graphml", "pgx"])
def test_a_reader_gets_every_value_and_a_delta_gives_the_next_date(bank, format):
    read = {"parquet": read_parquet, "graphml": read_graphml, "pgx": read_pgx}[format]
    first, changes = read(bank.out / f"{format}-1"), read(delta(bank, format))
    assert_same(first, bank.first)
    assert_same(applied(first, changes), bank.second)
    for key, row in changes.items():
        was, is_now = key in bank.first, key in bank.second
        assert row["_change"] == ("insert" if not was else "update" if is_now else "delete")
        assert repr(bank.first.get(key)) != repr(bank.second.get(key))


def test_rdf_loads_and_its_delta_is_a_sparql_update(bank):
    store = load_rdf(bank.out / "rdf-1")
    assert_same(read_rdf(store, bank.first), bank.first)
    update = (delta(bank, "rdf") / "delta.ru").read_bytes().decode()
    for _ in range(2):
        store.update(update)
        assert_same(read_rdf(store, bank.second), bank.second)
    for (label, _), row in bank.second.items():
        if label in ("customer", "oddity"):
            assert list(store.quads_for_pattern(iri(label, row["record_key"]), None, None))


def test_neo4j_imports_it_and_applies_the_delta(bank, tmp_path):
    command = [*java("neo4j"), POMS / "neo4j" / "Load.java", tmp_path, delta(bank, "neo4j")]
    result = subprocess.run(command, cwd=bank.out / "neo4j-1", capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[:4000]
    for file, expected in {"imported": bank.first, "applied0": bank.second, "applied1": bank.second}.items():
        found = read_neo4j(tmp_path / f"{file}.json")
        assert_same(found, expected)
        # Separators and empty items need no help from `_exact`.
        for key, row in expected.items():
            if any(row.get("items", [])) and None not in row["items"]:
                assert found[key]["items"] == row["items"]


@pytest.mark.parametrize("name", READERS)
def test_a_limited_users_delta_follows_what_they_may_see(bank, tmp_path, name):
    def exported(folder, **options):
        export(bank.warehouse, "parquet", tmp_path / folder, **READERS[name], **options)
        return read_parquet(tmp_path / folder)

    then, changes, second = (
        read_parquet(bank.out / f"{name}-1"),
        exported("delta", is_delta=True),
        exported("2"),
    )
    assert_same(applied(then, changes), second)
    for key, row in changes.items():
        assert key in second or (
            key in then and row.keys() <= {"_change", "source_node_id", "target_node_id"}
        )
    if name == "marketing":
        assert (keys(then, "customer"), keys(then, "account")) == ({"G1", "TWIN", "G2"}, {"A1", "A2"})
        assert (keys(second, "customer"), keys(second, "account")) == ({"G1"}, {"A1"})
        assert {label for label, _ in second} == {
            "customer",
            "entity",
            "account",
            "has_record",
            "has_account",
        }
        assert keys(exported("1", as_of=date.fromisoformat(D1)), "customer") == {"G1"}
        return
    assert_same(second, shown(bank.warehouse, name))
    assert keys(then, "customer") - keys(second, "customer") == {"OUT", "TWIN", "Leaver"}
    assert keys(second, "customer") - keys(then, "customer") == {"IN", "Newcomer"}
    assert not any(word in repr([then, changes, second]) for word in ("Oldervik", "Grocer", "baker"))
    # G1's occupation changed, behind its mask.
    assert not keys({key: row for key, row in changes.items() if row["_change"] == "update"}, "customer")
    looked_back = shown(bank.warehouse, name, D1)
    assert "OUT" not in keys(looked_back, "customer")
    assert_same(applied(looked_back, changes), second)


def test_cypher_reads_an_analysts_own_types(bank):
    query = "MATCH (n:oddity)-[e:odd_edge]->(:customer) RETURN e.from AS id, e.To AS text, n.order AS same"
    rows = fincrime_graph.open(bank.warehouse).cypher(query)
    assert sorted(tuple(row.values()) for row in rows) == [(n, text, text) for n, text in enumerate(TEXTS)]


def test_metrics_go_along_and_a_delta_renews_them(bank, tmp_path):
    for folder, is_delta in {"whole": False, "delta": True}.items():
        export(bank.warehouse, "parquet", tmp_path / folder, is_delta=is_delta, recipient="Metrics")
    whole = read_parquet(tmp_path / "whole")
    renewed = applied(read_parquet(bank.out / "metrics-1"), read_parquet(tmp_path / "delta"))
    assert_same(renewed, whole)
    metrics = ask(bank, "select node_type, node_id, pagerank, degree from graph.node_metrics")
    assert len(metrics) > len(TEXTS)
    for label, node_id, pagerank, degree in metrics:
        row = whole[label, node_id]
        assert (row["pagerank"], row["metric_degree" if label == "oddity" else "degree"]) == (
            pagerank,
            degree,
        )


def test_a_delta_that_would_not_fit_is_refused(bank, tmp_path):
    for options, message in [
        ({"user": "moves"}, "what this user may see has changed"),
        ({"as_of": date.fromisoformat(D1)}, "first date"),
        ({"since": date.fromisoformat(D2)}, "must be before"),
        ({"since": date(2023, 1, 1)}, "Nothing was published"),
    ]:
        with pytest.raises(Refusal, match=message):
            export(bank.warehouse, "parquet", tmp_path / "out", is_delta=True, **options)
    assert not [*tmp_path.iterdir()]


def test_pgx_has_the_empty_providers_and_one_type_for_each_name(bank):
    config = json.loads((bank.out / "pgx-1" / "config.json").read_text())
    vertices, edges = ({each["name"]: each for each in config[f"{n}_providers"]} for n in ("vertex", "edge"))
    assert {name for (name,) in ask(bank, "select provider from graph.providers")} <= {*vertices, *edges}
    assert {"account_transaction_account", "account_transaction_derived_entity"} <= edges.keys()
    assert edges["uses"]["props"][0] == {"name": "since", "type": "local_date", "column": "since"}
    for each in edges.values():
        assert {each["source_vertex_provider"], each["destination_vertex_provider"]} <= vertices.keys()
    for providers in (vertices, edges):
        typed = {
            (each["name"], each["type"]) for provider in providers.values() for each in provider["props"]
        }
        assert len(typed) == len(dict(typed))


def test_pgx_follows_its_seeds(bank, tmp_path):
    settings = {
        "vertex_id_type": "string",
        "local_date_format": "dd/MM/yyyy",
        "timestamp_format": "yyyyMMdd'T'HH:mm",
    }
    rows = [Published(2, "*", "label", "Title", None), Published(3, "oddity", "big", "Small", "integer")]
    rows += [Published(4, "oddity", "id", None, "string"), Published(5, "oddity", "label", "Own", None)]
    with open_session(bank.warehouse, None) as session:
        graph = read_graph(session)
        pgx.write(graph, tmp_path, checked_seeds(session, settings, rows, []))
        for given, row, message in [
            ({"vertex_id_type": "integer"}, rows[0], "63 bits"),
            ({"local_date_format": "dd MMM yyyy"}, rows[0], "has MMM"),
            ({"local_date_format": "yyyy-MM"}, rows[0], "lacks dd"),
            ({}, replace(rows[0], property="lable"), "line 2: no type has lable"),
            ({}, replace(rows[0], name='a"b'), "letters, digits"),
            ({}, replace(rows[0], name="RECORD_KEY"), "two columns called record_key"),
        ]:
            with pytest.raises(Refusal, match=message):
                pgx.write(graph, tmp_path, checked_seeds(session, given, [row], []))
    config, found = json.loads((tmp_path / "config.json").read_text()), read_pgx(tmp_path)
    assert {config["vertex_id_type"], *(each["key_type"] for each in config["vertex_providers"])} == {
        "string"
    }
    assert config["vertex_providers"][0]["local_date_format"] == ["dd/MM/yyyy"]
    assert "Tomas Brekhus" in {row.get("Title") for row in found.values()}
    (odd,) = [row for row in found.values() if row.get("Own") == ""]
    assert (odd["id"], odd["key"], odd["moment"], odd.get("Small")) == (
        "0",
        "02/01/2024",
        "20240101T10:00",
        None,
    )
    assert json.loads(odd["_exact"]) == {"Small": str(2**63 - 1), "moment": "2024-01-01 10:00:00.000001"}


def test_the_command_is_logged_and_recorded_as_sharing(bank, tmp_path):
    folder = tmp_path / "new [1]" / "it's here"
    printed = fcg(
        bank, "export", "PGX", folder, "--user", "masked", "--as-of", "20240101", "--recipient", "FIU"
    )
    found = read_pgx(folder)
    assert_same(found, shown(bank.warehouse, "masked", D1))
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (
        f"Wrote {sum(manifest['nodes'].values())} nodes and {sum(manifest['edges'].values())} edges of {D1}"
        in printed
    )
    log = "select user_name, as_of::varchar, outcome, rows from audit.access_log where command = 'export'"
    assert ask(bank, log)[-1] == ("masked", D1, "done", len(found))
    shared = ask(
        bank, "select record_key[6:], purpose, shared_by from privacy.sharing where recipient = 'FIU'"
    )
    assert sorted(shared) == sorted((key, "financial_crime", "masked") for key in keys(found, "customer"))
    modes = {
        (path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [folder, *bank.out.glob("*/**/*")]
    }
    assert modes == {(True, 0o700), (False, 0o600)}


def test_a_refused_or_failed_export_leaves_and_records_nothing(bank, tmp_path):
    def attempt(folder=tmp_path / "out", format="rdf", **options):
        export(bank.warehouse, format, folder, **{"recipient": "Nobody"} | options)

    (tmp_path / "kept").write_text("mine")
    with pytest.raises(Denied, match="lacks the permission export"):
        attempt(user="viewer")
    for options, message in [
        ({"folder": tmp_path}, "overwrites nothing"),
        ({"folder": tmp_path / "kept"}, "overwrites nothing"),
        ({"folder": bank.warehouse / "data" / "out"}, "inside the warehouse"),
        ({"folder": tmp_path / "caf\udce9"}, "cannot be printed"),
        ({"purpose": "curiosity"}, "purposes.csv"),
        ({"recipient": " "}, "Name the recipient"),
        ({"format": "xlsx"}, "The formats are"),
    ]:
        with pytest.raises(Refusal, match=message):
            attempt(**options)
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]
    assert ask(bank, "from privacy.sharing where recipient = 'Nobody'") == []


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    recorded = []
    killed = tmp_path / ".fcg-export-partial-killed"
    killed.mkdir()
    (killed / "customer.csv").write_text("Marit")
    with (
        pytest.raises(OSError, match="full"),
        appearing(tmp_path / "out", "export", lambda: recorded.append(1)) as partial,
    ):
        (partial / "half").write_text("x")
        with appearing(tmp_path / "other", "export", lambda: recorded.append(2)):
            assert (partial / "half").exists() and not (tmp_path / "out").exists()
        raise OSError("The disk is full")
    assert ([path.name for path in tmp_path.iterdir()], recorded) == (["other"], [2])
