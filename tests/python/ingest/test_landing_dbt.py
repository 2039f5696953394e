"""The load step inside real dbt runs: the seed gate, the input models and their data tests."""

import json

from fincrime_graph.ingest.landing.contract import staged_shape
from fincrime_graph.storage.warehouse.reader import connect
from landing_support import D1, payments, people, seed_line


def test_seed_rows_that_contradict_each_other_are_refused_by_line(project):
    customers = {"source": "bank", "input_table": "customers"}
    files = {"source": "bank", "pattern": "x", "input_table": "cases"}
    planted = [
        ("sources", {"source": "My Bank"}, "lower-case"),
        ("sources", {"source": "cards", "refers_to": "nobody"}, "refers_to"),
        ("source_files", files | {"extract": "a", "source": "nobody"}, "add the source"),
        ("source_files", files | {"extract": "b", "input_table": "clients"}, "input_table"),
        ("source_files", files | {"extract": "c", "time_zone": "Mars"}, "time_zone"),
        ("source_files", files | {"extract": "d", "max_drop_percent": 200}, "0 to 100"),
        ("source_columns", customers | {"column_name": "surname"}, "surname is not a column"),
        ("source_columns", customers | {"column_name": "date_of_birth", "format": "D_M"}, "date_formats"),
        ("source_columns", customers | {"column_name": "city", "extract": "other"}, "extract"),
        ("source_columns", customers | {"column_name": "phone", "data_type": "integer"}, "type text"),
        ("source_columns", customers | {"column_name": "record_key", "data_type": "text"}, "extra column"),
    ]
    expected = []
    for seed, row, words in planted:
        project.seed(seed, seed_line(seed, **row))
        line = len((project.root / "seeds" / "sources" / f"{seed}.csv").read_text().splitlines())
        expected.append((f"{seed}.csv line {line}:", words))
    project.landing.mkdir()
    output = project.run(D1, ok=False).stdout.splitlines()
    for where, words in expected:
        assert any(where in line and words in line for line in output), (where, words)


def test_inputs_have_their_keys_and_the_data_tests_see_what_is_wrong(project):
    cards = {"source": "cards", "input_table": "transactions"}
    project.seed("sources", seed_line("sources", source="cards", refers_to="bank"))
    project.seed(
        "source_files", seed_line("source_files", **cards, extract="t", pattern="t", load_type="append")
    )
    project.seed(
        "source_columns",
        seed_line("source_columns", **cards, column_name="mcc", data_type="code", expression="'x'"),
    )
    project.land("bank", "2023-01-01", "customers.csv", people("007"))
    project.land("bank", D1, "accounts.csv", "account_id\nA1\n")
    project.land("cards", D1, "t.csv", payments(("1", 5), ("2", "bad")) + "3,2024-01-02,A9,1,EUR\n")
    project.land("bank", D1, "consents.csv", "customer_id,purpose,granted,ts\n007,offers,yes,2024-01-01\n")
    # Two faulty models, for the data tests to find.
    project.write("models/inputs/consents.sql", "select c.* from {{ received('consents') }} as c, range(2)")
    no_reasons = "select * replace (null::varchar as reason) from landing.rejected_rows"
    project.write("models/audit/rejected_rows.sql", "-- depends_on: {{ ref('landed') }}\n" + no_reasons)
    assert "bank.customers is stale" in project.run(D1).stdout

    assert project.query("select record_key, customer_type, is_customer from inputs.customers") == [
        ("bank:007", "person", True)
    ]
    rows = "select record_key, account_key, mcc from inputs.transactions order by all"
    assert project.query(rows) == [("cards:1", "bank:A1", "X"), ("cards:3", "bank:A9", "X")]
    assert project.query("select file, line from audit.rejected_rows") == [(f"cards/{D1}/t.csv", 3)]
    with connect(project.warehouse) as con:
        for table in ("customers", "transactions"):
            columns = staged_shape(con, table)
            described = con.execute(f"describe staging.{table}").fetchall()
            assert {name: kind for name, kind, *_ in described} == {
                name: str(con.sqltype(kind)) for name, kind in columns.items()
            }

    project.dbt("test", ok=False)
    results = json.loads((project.root / "target" / "run_results.json").read_text())["results"]
    statuses = {result["unique_id"].split(".")[2]: result["status"] for result in results}
    assert statuses["landing_sources_are_fresh"] == "fail"
    assert statuses["inputs_references_resolve"] == "warn"
    assert statuses["inputs_keys_are_unique"] == statuses["landing_rows_reconcile"] == "fail"
