"""Imports from a real Postgres."""

import hashlib
import socket
from datetime import date, datetime
from decimal import Decimal

import psycopg
import pytest

from fincrime_graph.errors import Refusal
from landing_support import D1, D2, D3, D4, Bank, seed_line
from postgres_support import PASSWORD, postgres

VARIABLE = "FCG_SOURCE_CORE_URL"
EXTRACT = {
    "source": "core",
    "extract": "people",
    "pattern": 'crm.Odd"; people%s',
    "input_table": "customers",
    "load_type": "delta",
    "format": "postgres",
}
TABLE = {"source": "core", "extract": "people", "date_column": "changed_at", "deleted_column": "gone"}
PEOPLE = 'crm."Odd""; people%s"'


def url(port, password=PASSWORD):
    return f"postgresql://reader:{password}@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="module")
def port():
    with postgres() as port:
        yield port


@pytest.fixture
def db(port, monkeypatch):
    monkeypatch.setenv(VARIABLE, url(port))
    with psycopg.connect(f"postgresql://owner@127.0.0.1:{port}/postgres", autocommit=True) as db:
        db.execute(f"""
            set timezone = 'UTC';
            drop schema if exists crm cascade; drop role if exists reader;
            create role reader login password '{PASSWORD}'; alter role reader set datestyle = 'German';
            create schema crm; grant usage on schema crm to reader;
            alter default privileges in schema crm grant all on tables to reader;
            create table {PEOPLE} (
                "CustomerID" text primary key, full_name text, date_of_birth date default '1980-03-04',
                changed_at timestamptz, gone boolean
            )""")
        yield db


def put(db, id, name, changed_at, gone=None):
    values = psycopg.sql.SQL("({}, {}, default, {}, {})").format(id, name, changed_at, gone).as_string()
    db.execute(f"""delete from {PEOPLE} where "CustomerID" = '{id}'; insert into {PEOPLE} values {values}""")


def declared(root, extract=(), table=()):
    bank = Bank(root)
    bank.seed("sources", source="core")
    bank.seed("source_files", **EXTRACT | dict(extract))
    bank.seed("source_tables", **TABLE | dict(table))
    return bank


def ranges(bank):
    rows = bank.query("select imported_from, watermark, rows_read from landing.files order by file")
    return [(since and str(since), str(until), count) for since, until, count in rows]


def test_each_date_takes_its_range_and_looks_back_for_late_rows(db, tmp_path):
    bank = declared(tmp_path)
    put(db, "old", 'A "quoted",\nname', "2020-01-01")
    put(db, "undated", "U", None)
    put(db, "last", "L", f"{D1} 23:59:59.999")
    put(db, "next", "N", f"{D2} 00:00")
    assert bank.run(D1).names == {"old": 'A "quoted",\nname', "undated": "U", "last": "L"}
    assert bank.query("select distinct date_of_birth from staging.customers") == [(date(1980, 3, 4),)]

    put(db, "late", "Committed late", f"{D1} 23:59")
    put(db, "old", None, D3, gone=True)
    assert bank.run(D3).names.keys() == {"undated", "last", "next", "late"}
    assert ranges(bank) == [(None, D2, 3), (D1, D4, 4), (D1, D4, 1)]


def test_a_day_is_that_of_the_extracts_time_zone(db, tmp_path):
    put(db, "in", "A", f"{D1} 14:59+00")
    put(db, "out", "B", f"{D1} 15:00+00")
    assert declared(tmp_path, {"time_zone": "Asia/Tokyo"}).run(D1).names == {"in": "A"}


def test_an_array_keeps_its_values_whole_and_a_zero_deletes_nothing(db, tmp_path):
    db.execute("""
        create table crm.peps (entry_id uuid, name char(9), addresses varchar[], gone numeric(3, 2));
        insert into crm.peps values (gen_random_uuid(), 'Al', array['1 Mill; Ely', '"Oak" Row', null], 0)""")
    extract = {"pattern": "crm.peps", "input_table": "list_entries", "load_type": "full"}
    bank = declared(tmp_path, extract, {"date_column": ""}).run(D1)
    assert bank.values("list_entries", "name", "addresses") == {"Al": ['"Oak" Row', "1 Mill; Ely"]}


def test_a_date_that_has_not_ended_is_read_again(db, tmp_path):
    bank, [(today,)] = declared(tmp_path, table={"lookback_days": 0}), db.execute("select current_date")
    bank.run("2999-01-01")
    put(db, "1", "A", today)
    assert bank.run("2999-01-02").names == {"1": "A"}


def test_a_rerun_keeps_rows_that_have_moved_on(db, tmp_path):
    bank = declared(tmp_path)
    put(db, "back", "B", "2020-01-01")
    bank.run(D1)
    put(db, "1", "A", D2)
    put(db, "back", "B", D2, gone=True)
    written = dict(bank.run(D2).draft.tables)
    assert bank.run(D2).draft.tables == written

    put(db, "1", "Tomorrow's", D3)
    put(db, "back", "Back", D2)
    assert bank.run(D2).names == bank.run(D2, full_refresh="yes").names == {"1": "A", "back": "Back"}
    assert bank.run(D3).names == {"1": "Tomorrow's", "back": "Back"}


def test_a_changed_mapping_imports_all_again(db, tmp_path):
    put(db, "1", "a", "2020-01-01")
    bank = declared(tmp_path).run(D1)
    bank.seed(
        "source_columns",
        source="core",
        input_table="customers",
        column_name="full_name",
        expression="upper(full_name)",
    )
    assert bank.run(D2).names == {"1": "A"}


def test_a_snapshot_deletes_what_it_lacks_but_not_everything(db, tmp_path):
    bank = declared(tmp_path, {"load_type": "full"})
    for id in "123":
        put(db, id, "A", "2999-01-01")
    bank.run(D1).run(D2)
    put(db, "2", "A", None, gone=True)
    db.execute(f"""delete from {PEOPLE} where "CustomerID" = '3'""")
    assert bank.run(D2).names == bank.run(D2, skip_import="yes").names == {"1": "A"}
    db.execute(f"truncate {PEOPLE}")
    with pytest.raises(Refusal, match="is empty; the last load had 1"):
        bank.run(D3)


def test_appended_rows_keep_their_amounts_and_are_checked(db, tmp_path):
    db.execute(f"""
        create table crm.payments (transaction_id bigint, account_id text, ts timestamp, amount numeric);
        insert into crm.payments values (1, 'A', '{D1} 10:00', 1.234), (2, 'A', '{D1}', 'NaN'),
            (3, 'A', '{D2}', -99999999999999.9999)""")
    extract = {"pattern": "crm.payments", "input_table": "transactions", "load_type": "append"}
    bank = declared(
        tmp_path, extract | {"time_zone": "Europe/Paris"}, {"date_column": "ts", "deleted_column": ""}
    )
    assert list(bank.run(D1).rejected) == [2]
    assert bank.run(D2).amounts == {"1": Decimal("1.234"), "3": Decimal("-99999999999999.9999")}
    assert bank.values("transactions", "transaction_id", "ts")["1"] == datetime(2024, 1, 2, 9)


@pytest.mark.parametrize(
    ("rows", "table", "problem"),
    [
        (
            "select '1' as customer_id, null::date as changed_at, pg_sleep(30)::text as gone",
            {"timeout_seconds": 1},
            "too long",
        ),
        (
            "select nextval('crm.ids') as customer_id, null::date as changed_at, false as gone",
            {},
            "would write",
        ),
        ("select '1' as customer_id, 'x' as changed_at, false as gone", {}, "not a date"),
        ("select '1' as customer_id, false as gone", {}, "no column changed_at"),
        (
            f"select full_name::int as customer_id, changed_at, gone from {PEOPLE}",
            {},
            "InvalidTextRepresentation",
        ),
        (None, {}, "does not exist"),
        (None, {"date_column": ""}, "give this extract a date_column"),
    ],
)
def test_a_failed_query_names_its_cause_and_no_value(db, tmp_path, rows, table, problem):
    put(db, "1", "Secret", D1)
    db.execute("create sequence crm.ids; grant all on crm.ids to reader")
    if rows:
        db.execute(f"create view crm.rows as {rows}")
    with pytest.raises(Refusal, match=problem) as refusal:
        declared(tmp_path, {"pattern": "crm.rows"}, table).run(D1)
    assert "Secret" not in str(refusal.value)


def test_a_failed_connection_quotes_nothing_of_the_address(db, port, tmp_path, monkeypatch):
    bank = declared(tmp_path)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for address, problem in {
            "": "is not set",
            url(port, "canary-wrong"): "refused the user or the password",
            url(port, "canary%zz"): "not a Postgres URL",
            url(closed.getsockname()[1]): "cannot be reached",
        }.items():
            monkeypatch.setenv(VARIABLE, address)
            with pytest.raises(Refusal, match=problem) as refusal:
                bank.run(D1)
            assert "canary" not in str(refusal.value) and "127.0.0.1" not in str(refusal.value)


def test_only_a_published_date_moves_the_watermark(db, port, project, monkeypatch):
    monkeypatch.setattr(type(project), "env", project.env | {VARIABLE: url(port)})
    project.landing.mkdir()
    project.seed("sources", seed_line("sources", source="core"))
    project.seed("source_files", seed_line("source_files", **EXTRACT))
    project.seed("source_tables", seed_line("source_tables", **TABLE, lookback_days=0))
    gate = "select 'Planted' as message from {{ ref('customers') }} where full_name = 'Bad'"
    project.write("models/audit/planted.sql", "{{ config(materialized='gate') }} " + gate)
    watermarks = "select imported_from::text, watermark::text from audit.files order by 2"
    put(db, "1", "Ann Lee", D1)
    said = project.run(D1).stdout
    put(db, "2", "Bad", D2)
    said += project.run(D2, ok=False).stdout
    put(db, "2", "Bob Ray", D2)
    said += project.run(D3).stdout
    assert "Planted" in said and project.query(watermarks) == [(None, D2), (D2, D4)]
    said += project.run(D2, rewind=True).stdout
    assert project.query(watermarks) == [(None, D2), (D2, D3)]

    db.execute("alter role reader nologin")
    project.fcg("verify")
    assert project.query("select record_key from graph.customer order by all") == [("core:1",), ("core:2",)]
    written = [path for path in project.root.parent.rglob("*") if path.is_file()]
    assert PASSWORD not in said and not [path for path in written if PASSWORD.encode() in path.read_bytes()]


@pytest.mark.parametrize("rows_at_once", [1, 1000])
def test_an_import_is_the_same_in_blocks_of_any_size(db, tmp_path, monkeypatch, rows_at_once):
    monkeypatch.setattr("fincrime_graph.ingest.relational.postgres.BLOCK_BYTES", 10 * rows_at_once)
    monkeypatch.setattr("fincrime_graph.ingest.relational.imports._BATCH_ROWS", rows_at_once)
    db.execute(f"""
        create view crm.rows as select *, date '{D1}' as changed_at
        from (values ('\ufeffc', 'C', false), ('b', e'Two\\nlines', false), ('a', 'Gone', true))
            as given (customer_id, full_name, gone)""")
    bank = declared(tmp_path, {"pattern": "crm.rows"}).run(D1)
    whole = '"customer_id","full_name","_deleted"\n"a","Gone","t"\n"b","Two\nlines","f"\n"\ufeffc","C","f"\n'.encode()
    assert bank.query("select sha256, bytes, rows_read from landing.files order by file") == [
        (hashlib.sha256(whole).hexdigest(), len(whole), count) for count in (2, 1)
    ]

    monkeypatch.setattr("fincrime_graph.ingest.relational.postgres.MOST_ROW_BYTES", 10)
    with pytest.raises(Refusal, match="a row has over"):
        bank.run(D2)
