"""One bank with a canary in every protected column, read by users with different limits."""

import json
import random
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import date

import duckdb
import pytest
from typer.testing import CliRunner

from dbt_project import DbtProject
from fincrime_graph.cli import app
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import Denied, erase_queries, open_session, querying, reading
from fincrime_graph.privacy.access.statement import CLOSED_FUNCTIONS, NO_CTE
from fincrime_graph.sql import relation
from lists_support import sdn

D1, D2 = "2024-01-01", "2024-01-02"
# Every personal value holds one of these. Whatever belongs to the United States also holds USONLY.
# The seeds' own Vazquez is none of them, nor is a decision that is made on the 4th of March.
CANARY = re.compile(r"(?i)(?<!a)zq|7700900|4929123|(?<!20\d\d)-03-04|51\.5074")
US_ONLY = re.compile(r"(?i)usonly")
TWIN = (
    "Marit Zqoldervik,1980-03-04,female,ZQ8003041,447700900123,marit@zq.example,4 Zqfjell Road,Zqtown,ZQ1 1AA"
)
CUSTOMERS = f"""
    customer_id,full_name,date_of_birth,gender,national_id,phone,email,address,city,postcode,occupation,jurisdiction,business_domains,updated_at
    G1,{TWIN},Zqbaker,GB,R,2020-01-01
    USONLY1,{TWIN},Zqusonly pilot,US,R,2023-01-01
    G2,Tomas Zqbrekhus,1975-03-04,,ZQ7507092,447700900123,,9 Zqelv Street,,,,gb,PC,
    G3,Tervalon Petrochemical Zq,,,,,,,,,,GB,RP,
    USONLY2,Dara Zqusonly,1966-03-04,,ZQ6605214,447700900999,,,,,,US,P,
    N1,Nils Zqnone,,,,,,,,,,,,
    MOVED,Mia Zqmoved,,,,,,,,,,{{moved}},R,
"""
FILES = {
    "customer_details.csv": "customer_id,kind,value\nG1,name,Marit Zqborn\nG1,email,m@zq.example\n",
    "accounts.csv": """
        account_id,card_number,currency,jurisdiction,business_domains
        AG,4929123456781111,GBP,GB,R
        AUSONLY,4929123456782222,USD,US,R
    """,
    "account_holders.csv": "account_id,customer_id\nAG,G1\nAG,USONLY2\nAUSONLY,USONLY1\n",
    "relationships.csv": "customer_id,related_customer_id,relationship\nG1,G3,owner\nG1,USONLY2,spouse\n",
    "cases.csv": "case_id,jurisdiction,business_domains\nKG,GB,R\nKUSONLY,US,R\n",
    "events.csv": "event_id,ts,customer_id,case_id\nEG,2024-01-01,G1,KG\nEUSONLY,2024-01-01,G1,KUSONLY\n",
    "transactions.csv": """
        transaction_id,ts,account_id,amount,counterparty_account_id,counterparty_name,counterparty_address,lat,lon
        T1,2024-01-01 10:00,AG,-10,ZQ00BANK12345678,Zqgrocer,1 Zqmarket,51.5074,0.1
        T2,2024-01-01 11:00,AG,-20,,Tervalon Petrochemical Zq,,,
        TUSONLY1,2024-01-01 12:00,AUSONLY,-30,ZQUSONLY999999,Zqusonly diner,,,
        TUSONLY2,2024-01-01 13:00,AG,-40,AUSONLY,,,,
        TUSONLY3,Zqusonly,AUSONLY,Zqusonly,,,,,
    """,
}
USERS = {
    "gb": "analyst,GB,R",
    "gb_clear": "investigator,GB,*",
    "private": "investigator,*,P",
    "unlabelled": "investigator,-,-",
    "nobody": "investigator,,",
    "tuner": "tuner,GB,*",
}


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("access"))
    project.write(
        "models/graph/nodes/phone.sql",
        "select distinct phone as record_key, phone as label, email as mail from {{ ref('customers') }} "
        "where phone is not null qualify row_number() over (partition by phone order by record_key) = 1",
    )
    project.write(
        "models/graph/edges/has_phone.sql",
        "select 'customer' as source_type, record_key as source_key, 'phone' as target_type, phone as target_key, "
        "full_name as holder from {{ ref('customers') }} where phone is not null",
    )
    for name, text in FILES.items():
        project.land("bank", D1, name, text)
    project.land("bank", D1, "customers.csv", CUSTOMERS.format(moved="GB"))
    project.land("ofac", D1, "sdn.csv", sdn((1, "TERVALON PETROCHEMICAL")))
    project.run(D1, accept_rejects="bank.transactions")
    # The users come on the second date, and read the first too.
    project.seed("roles", "tuner,true,false,true,false,false,true,true,")
    project.seed("users", *(f"{name},{rest}" for name, rest in USERS.items()))
    project.land("bank", D2, "customers.csv", CUSTOMERS.format(moved="US").replace("Zqbaker", "Zqcook"))
    project.land(
        "bank", D2, "relationships.csv", "customer_id,related_customer_id,relationship\nG2,G3,owner\n"
    )
    project.run(D2, accept_drop="bank.relationships")
    return project


@pytest.fixture
def fcg(bank, monkeypatch):
    """Gives a command's output, or its refusal."""
    monkeypatch.setenv("FCG_WAREHOUSE", str(bank.warehouse))

    def command(*args):
        result = CliRunner().invoke(app, list(map(str, args)))
        assert result.exception is None or isinstance(result.exception, Refusal), repr(result.exception)
        return result.output + (f"Refused: {result.exception}" if result.exception else "")

    yield command
    (bank.warehouse / "ledger" / "ledger.sqlite").unlink(missing_ok=True)


def ask(bank, user, sql, as_of=None):
    with querying(bank.warehouse, user, sql, as_of and date.fromisoformat(as_of)) as read:
        return read.con.execute(sql).fetchall()


def keys(bank, user, table, as_of=None):
    return {key for (key,) in ask(bank, user, f"select record_key[6:] from {table}", as_of)}


def everything(bank, user, as_of=None):
    with reading(bank.warehouse, user, "test", as_of=as_of and date.fromisoformat(as_of)) as read:
        con = read.con.cursor()
        listing = """select schema_name || '.' || view_name from duckdb_views()
            where database_name = 'memory' and not internal"""
        return {
            name: str(con.sql(f"select columns(*)::varchar from {relation(name)}").fetchall())
            for (name,) in con.execute(listing).fetchall()
        }


def holding(pattern, tables):
    return {name for name, text in tables.items() if pattern.search(text)}


def test_no_canary_is_in_any_table(bank, fcg):
    fcg("review", "approve", "bank:G2", "bank:USONLY2", "--user", "admin", "--reason", "Zq said so")
    owner = everything(bank, None)
    for user, as_of, patterns in [
        ("analyst", None, [CANARY]),
        ("gb_clear", None, [US_ONLY]),
        ("gb", D1, [CANARY, US_ONLY]),
    ]:
        seen = everything(bank, user, as_of)
        for pattern in patterns:
            assert len(holding(pattern, owner) & seen.keys()) > 8
            assert holding(pattern, seen) == set(), user


def test_no_canary_is_in_any_commands_output(bank, fcg, tmp_path):
    ((entity,),) = bank.query("select entity_id from resolution.entity_members where record_key = 'bank:G1'")
    (tmp_path / "labels.csv").write_text("record_key,party_id\nbank:G1,1\nbank:USONLY1,1\nbank:G2,2\n")
    fcg("review", "reject", "bank:G3", "ofac:1", "--user", "admin", "--reason", "Zq said so")
    for command in [
        ("explain", "bank:G1", "bank:USONLY1"),
        ("explain", "bank:G3", "ofac:1"),
        ("history", "bank:G1"),
        ("history", entity),
        ("review", "list", "--state", "all"),
        ("review", "log", "bank:G3"),
    ]:
        assert CANARY.search(fcg(*command)), command
        output = fcg(*command, "--user", "analyst")
        assert "Refused" not in output and not CANARY.search(output), output
        assert not US_ONLY.search(fcg(*command, "--user", "gb_clear")), command
    assert "1 of 1 true pairs" in fcg("evaluate", tmp_path / "labels.csv", "--user", "analyst")
    assert "1 of 1 true pairs" not in fcg("evaluate", tmp_path / "labels.csv", "--user", "gb")


def test_no_canary_is_in_dbts_logs_or_artefacts(bank):
    files = [path for name in ("logs", "target") for path in (bank.root / name).rglob("*") if path.is_file()]
    files += (bank.warehouse / "runs").iterdir()
    planted = re.compile(rb"(?i)zq(older|brek|usonly|grocer|fjell|\.example)|7700900|4929123456")
    assert len(files) > 50 and [path for path in files if planted.search(path.read_bytes())] == []


def test_each_redaction(bank):
    query = """select label, name, date_of_birth, other_names, phone from graph.customer
        where customer_id in ('G1', 'G2') order by record_key"""
    one, other = ask(bank, "analyst", query)
    assert one[:4] == ("bank:G1", "****", 1980, ["****"])
    assert one[4] == other[4] == ask(bank, "gb", query)[0][4]
    assert ask(bank, "gb", "select card_number from graph.account") == [("****1111",)]
    assert ask(bank, "analyst", "select count(lat), count(*) from graph.transaction") == [(0, 4)]
    assert (
        ask(bank, "analyst", "from graph.customer where name like 'Marit%' or phone = '447700900123'") == []
    )


def test_a_pseudonym_differs_between_warehouses(bank, tmp_path):
    shutil.copytree(bank.warehouse, tmp_path / "warehouse", ignore=shutil.ignore_patterns("ledger"))
    query = "select phone from graph.customer where customer_id = 'G1'"
    assert ask(DbtProject(tmp_path), "analyst", query) != ask(bank, "analyst", query)


def test_an_id_confirms_no_guess_at_a_hidden_key(bank):
    for query in [
        "select node_id from graph.nodes where node_type in ('phone', 'derived_entity')",
        "select element_id from graph.changes where element_type in ('phone', 'derived_entity', 'has_phone')",
    ]:
        seen, stored = set(ask(bank, "analyst", query)), set(bank.query(query))
        assert len(seen) == len(stored) > 0 and not seen & stored


@pytest.mark.parametrize(
    "user, customers",
    [
        ("analyst", "G1 G2 G3 USONLY1 USONLY2 N1 MOVED"),
        ("gb", "G1 G3"),
        ("gb_clear", "G1 G2 G3"),
        ("private", "G2 G3 USONLY2"),
        ("unlabelled", "N1"),
        ("nobody", ""),
    ],
)
def test_a_user_sees_their_records_the_public_lists_and_the_edges_between_them(bank, user, customers):
    assert keys(bank, user, "graph.customer") == set(customers.split())
    assert keys(bank, user, "resolution.entity_members") == set(customers.split())
    assert keys(bank, user, "graph.list_entry") == {"1"}
    nodes = {node_id for (node_id,) in ask(bank, user, "select node_id from graph.nodes")}
    query = "select source_node_id, target_node_id from graph.edges"
    edges = ask(bank, user, query)
    assert all({*edge} <= nodes for edge in edges)
    if USERS.get(user, "").startswith("investigator"):
        assert sorted(edges) == sorted(edge for edge in bank.query(query) if {*edge} <= nodes)


def test_nodes_without_labels_follow_their_neighbours(bank):
    query = "select label from graph.nodes where node_type in ('derived_entity', 'phone', 'event') order by 1"
    labels = [label for (label,) in ask(bank, "gb_clear", query)]
    assert labels == ["447700900123", "EG", "Tervalon Petrochemical Zq", "Zqgrocer"]


def test_a_golden_record_is_made_of_visible_members(bank):
    query = "select record_count, occupation from resolution.entities where name = 'Marit Zqoldervik'"
    assert (ask(bank, "admin", query), ask(bank, "gb_clear", query)) == (
        [(2, "Zqusonly pilot")],
        [(1, "Zqcook")],
    )
    assert ask(bank, "gb_clear", query, D1) == [(1, "Zqbaker")]
    assert ask(bank, "gb_clear", "select max(record_count) from graph.entity") == [(1,)]


def test_a_record_that_moves_away_takes_its_past_with_it(bank):
    assert (
        keys(bank, "gb", "graph.customer", D1) == keys(bank, "gb", "history.graph__customer") == {"G1", "G3"}
    )
    query = "select count(*) from graph.changes where element_type = 'related_to' and change = 'delete'"
    assert (ask(bank, "analyst", query), ask(bank, "gb", query)) == ([(2,)], [(1,)])


@pytest.mark.parametrize("user", ["admin", "analyst"])
@pytest.mark.parametrize(
    "sql",
    [
        "from read_parquet('{root}/data/graph.customer/*')",
        "from '{root}/data/graph.customer/*.parquet'",
        "from stored.graph.customer",
        "from query_table('graph.customer')",
        "from duckdb_views",
        "from duckdb_settings()",
        "from information_schema.views",
        "from (with duckdb_views as (select 1) select 1), duckdb_views",
        "select current_setting('temp_directory')",
        "select pg_get_viewdef(1)",
        "select amount.stats() from graph.transaction",
        "select json_serialize_plan('from graph.customer')",
        "explain from graph.customer",
        "show all tables",
        "pragma database_list",
        "select 1; select 2",
        "set threads = 1",
        "copy graph.nodes to '{root}/out.csv'",
    ],
)
def test_a_users_sql_reaches_nothing_but_their_tables(bank, user, sql):
    with pytest.raises(Denied):
        ask(bank, user, sql.format(root=bank.warehouse))


@pytest.mark.parametrize(
    "table", ["inputs.customers", "received.bank__customers", "config.users", "audit.access_log"]
)
def test_a_table_without_a_view_is_hidden(bank, table):
    assert ask(bank, "admin", f"from {table}")
    with pytest.raises(Denied, match="no table"):
        ask(bank, "gb_clear", f"from {table}")


def test_the_guard_knows_all_that_duckdb_offers_by_bare_name():
    views = "select view_name from duckdb_views() where internal and schema_name <> 'information_schema'"
    macros = r"""select function_name from duckdb_functions()
        where function_type = 'macro' and regexp_matches(macro_definition, '(?i)duckdb_|pragma_|current_setting')"""
    with duckdb.connect() as con:
        for query, pattern in ((views, NO_CTE), (macros, CLOSED_FUNCTIONS)):
            names = [name for (name,) in con.execute(query).fetchall()]
            assert names and [name for name in names if not pattern.fullmatch(name)] == []


def test_a_users_expression_never_meets_a_hidden_row(bank):
    """DuckDB takes `chr` for a function that cannot fail, so on a plain view it runs before the view's joins."""
    trap = "chr(if(contains({}, 'USONLY'), -1, 65)) = 'A'".format
    for query in [
        f"from graph.transaction where {trap('transaction_id')}",
        f"from graph.nodes where {trap('record_key')}",
        f"from history.graph__related_to a join graph.customer b on {trap('a.target_key')} and b.node_id > 0",
    ]:
        with (
            reading(bank.warehouse, "gb_clear", "test", tables=query) as plain,
            pytest.raises(duckdb.Error, match="Codepoint"),
        ):
            plain.con.execute(query).fetchall()
        assert not US_ONLY.search(str(ask(bank, "gb_clear", query)))


def test_lookups_give_what_the_plain_views_do(bank):
    dice = random.Random(5)
    conditions = [
        "c.record_key = 'bank:G1'",
        "c.customer_id in ('G2', 'N1')",
        "h.target_key = 'bank:AG'",
        "true",
    ]
    with open_session(bank.warehouse, "gb_clear") as oracle:
        oracle.show("graph.customer graph.has_account")
        for _ in range(12):
            query = f"""with found as (
                select c.record_key, h.target_key
                from graph.customer c {dice.choice(["", "left", "right", "full"])} join graph.has_account h
                    on c.node_id = h.source_node_id
                where {dice.choice([" and ", " and ", " or "]).join(dice.sample(conditions, 2))}
            ) from found order by all"""
            assert ask(bank, "gb_clear", query) == oracle.con.execute(query).fetchall()


def test_deciding_needs_the_permission_and_sight_of_every_record(bank, fcg):
    def decide(user, *args):
        return fcg("review", *args, "--user", user, "--reason", "seen")

    assert "seeds/access/users.csv" in decide("ann", "approve", "bank:G1", "bank:G3")
    assert "lacks the permission decide" in decide("tuner", "approve", "bank:G1", "bank:G3")
    hidden, absent = (decide("gb", "approve", "bank:G1", key) for key in ("bank:USONLY2", "bank:X"))
    assert hidden == absent and "Refused" in hidden
    assert "may not see" in decide("gb", "split", "bank:G1")
    assert "decision 1" in decide("admin", "approve", "bank:G2", "bank:USONLY2")
    assert "may not see" in decide("gb_clear", "undo", 1)
    assert "lacks the permission erase" in fcg("review", "erase-reason", 1, "--user", "analyst")
    hits = json.loads(fcg("review", "list", "--kind", "hit", "--user", "gb", "--format", "json"))
    (counterparty,) = (hit["left_key"] for hit in hits if hit["left_key"].startswith("hidden:"))
    assert "****" in fcg("history", counterparty, "--user", "gb")
    assert "decision 2" in decide("GB", "reject", counterparty, "ofac:1")
    assert ask(bank, "gb", "select left_key, decided_by from review.decisions") == [(counterparty, "gb")]
    rejected = "select record_key from matching.screening_hits where status = 'rejected'"
    assert ask(bank, "gb", rejected) == [(counterparty,)]


def test_a_preview_keeps_the_users_published_rights(bank, tmp_path):
    assert "edit_rules" in bank.fcg("preview", "--user", "analyst", ok=False).stderr
    assert "does not allow" in bank.fcg("verify", "--user", "analyst", ok=False).stderr
    (tmp_path / "users.csv").write_text("user_name,role\ntuner,administrator\n")
    lists = (bank.root / "seeds/screening/lists.csv").read_text()
    (tmp_path / "lists.csv").write_text(lists.replace("true", "false"))
    (change,) = json.loads(bank.fcg("preview", tmp_path, "--user", "tuner", "--format", "json").stdout)[
        "changes"
    ]
    assert sorted(left[:7] for left, _ in change["examples"]) == ["bank:G3", "hidden:"]


def test_every_read_is_logged_and_its_text_can_be_erased(bank, fcg):
    fcg("query", "from graph.account where label <> 'O''Zqlogged'", "--as-of", D1)
    fcg("query", "from inputs.customers", "--user", "gb")
    fcg("query", "select no_column from graph.nodes", "--user", "gb")
    fcg("history", "bank:G1", "--user", "mallory")
    log = "select user_name, command, as_of::varchar, outcome, rows from audit.access_log order by read_id"
    assert ask(bank, None, log)[-5:] == [
        (None, "query", D1, "done", 2),
        ("gb", "query", None, "denied", None),
        ("gb", "query", None, "failed", None),
        ("mallory", "history", None, "denied", None),
        (None, "query", None, "unfinished", None),
    ]

    def holders():
        files = (path for path in bank.root.parent.rglob("*") if path.is_file())
        return [path.name for path in files if b"Zqlogged" in path.read_bytes()]

    assert holders() == ["access.sqlite"]
    assert "1 logged" in fcg("erase-queries", "o'zqlogged", "--user", "admin")
    assert holders() == [] and erase_queries(bank.warehouse, ["o'zqlogged"], "admin") == 0


def test_verify_finds_an_edited_log(bank, tmp_path):
    ask(bank, "gb", "select 1")
    copy = DbtProject(tmp_path)
    shutil.copytree(bank.warehouse, copy.warehouse)
    with closing(sqlite3.connect(copy.warehouse / "ledger" / "access.sqlite")) as db, db:
        db.execute("update entries set body = replace(cast(body as text), '\"gb\"', '\"admin\"')")
    # Without its segments there is no rebuild to wait for.
    shutil.rmtree(copy.warehouse / "data" / "graph.case")
    assert "access.sqlite: Entry" in copy.fcg("verify", ok=False).stderr


def test_the_gate_names_each_bad_row(project):
    project.landing.mkdir()
    project.seed("users", "ann,boss,GB,R", "ADMIN,analyst,*,*", "bob,analyst,GB|FR,RX")
    project.seed("roles", "Analyst,true,,,,,,,")
    project.seed("business_domains", "RP,Both")
    output = project.run(D1, "-s", "access_checked", ok=False).stdout
    for problem in [
        "role boss",
        "line 6: an earlier line has this user",
        "has this role",
        "FR is not",
        "X is not",
        "one letter",
    ]:
        assert problem in output


def test_a_mistyped_rule_stops_the_run_where_a_later_rule_would_show_the_value(project):
    project.land("bank", D1, "customers.csv", "customer_id,full_name\nC1,Ada Byron\n")
    mistyped = [
        "10,node,list_entri,name,mask",
        "11,node,customer,contry|city,hide",
        "12,edge,customer,*,hide",
    ]
    harmless = ["13,node,*,Name,mask", "900,node,customer,shoe_size,hide", "14,node,later_type,*,show"]
    project.seed("redaction_rules", *mistyped, *harmless)
    output = project.run(D1, ok=False).stdout
    named = set(re.findall(r"there is no ([\w ]+),", output))
    assert named == {"node type list_entri", "property contry", "edge type customer"}
