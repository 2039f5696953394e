"""The shipped node and edge types, on a bank small enough to check by eye."""

from decimal import Decimal

import pytest

from dbt_project import DbtProject

LEG = (
    "transaction_id,ts,account_id,amount,currency,"
    "counterparty_account_id,counterparty_name,counterparty_institution_id\n"
)
MOVES = "select transaction_id, source_key, target_key, amount, paired_record_key from graph.transaction order by all"


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("graph"))
    types = project.root / "seeds/graph/graph_types.csv"
    types.write_text(types.read_text().replace(",400,", ",5,"))
    project.seed("providers", 'node,device,,,"name:string,phone_number:integer"')

    def land(day, **files):
        for name, text in files.items():
            project.land("bank", day, f"{name}.csv", text)

    land(
        "2024-01-01",
        customers="customer_id,full_name,city\n007,Ada Quill,Leeds\n2,Bo Renn,York\n3,Cy Tamm,Hull\n",
        customer_details="customer_id,kind,value\n007,name,Ada Marsh\n",
        accounts="account_id,institution_id,currency\nA,US,\nB,,JPY\n",
        account_holders="account_id,customer_id\nA,007\nB,2\nB,late\n",
        relationships="customer_id,related_customer_id,relationship\n007,2,spouse\n",
        institutions="institution_id,name\nUS,Our Bank\n",
        cases="case_id\nK1\n",
        events="event_id,ts,customer_id,account_id,case_id\nE1,2024-01-01 09:00,007,A,K1\n",
        transactions=LEG
        + "one-id,2024-01-01 09:00,A,-10,EUR,B,,\none-id,2024-01-01 09:01,B,11,USD,A,,\n"
        + "out1,2024-01-01 10:00,A,-20,EUR,B,,\nin1,2024-01-01 10:00,B,20,EUR,A,,\n"
        + "out2,2024-01-01 11:00,A,-20,EUR,B,,\n"
        + "cash,2024-01-01 12:00,B,5,,,Employer,\n"
        + "cash,2024-01-01 12:00,A,-30,EUR,,,\n"
        + "namesake,2024-01-01 13:00,A,-40,EUR,B,Zed Ltd,THEM\n"
        + "stray,2024-01-01 14:00,X,50,EUR,,Yolo Inc,\n"
        + "slow,2024-01-01 23:00,A,-60,EUR,B,,\n",
    )
    land(
        "2024-01-03",
        customers="customer_id,full_name,city\n007,Ada Quill,Bath\n2,Bo Renn,York\nlate,Di Usk,Ely\n",
        accounts="account_id,institution_id\nA,US\nB,US\nX,US\n",
        transactions=LEG + "slow,2024-01-03 08:00,B,60,EUR,A,,\nin2,2024-01-01 11:00,B,20,EUR,A,,\n",
    )
    land("2024-01-06", transactions=LEG + "new,2024-01-06 08:00,A,-1,EUR,,,\n")
    for name, text in {
        "nodes-entities": "node_id,name\n1,Opal Ltd\n",
        "nodes-officers": "node_id,name\n2,Eve Voss\n",
        "nodes-addresses": "node_id,address\n3,1 Quay Road\n",
        "relationships": "node_id_start,node_id_end,rel_type\n2,1,officer_of\n1,3,registered_address\n",
    }.items():
        project.land("icij", "2024-01-01", f"{name}.csv", text)
    for day in ("2024-01-01", "20240103", "2024-01-06"):
        project.run(day)
    return project


def test_each_type_has_its_elements(bank):
    nodes = "select node_type, count(*) from graph.nodes group by all"
    assert dict(bank.query(nodes, "2024-01-01")) == {
        **{"customer": 3, "account": 3, "derived_entity": 3, "institution": 1, "event": 1, "case": 1},
        **{"external_entity": 2, "external_address": 1, "entity": 3},
    }
    edges = """
        select edge_type, s.label, t.label from graph.edges
        join graph.nodes s on s.node_id = source_node_id join graph.nodes t on t.node_id = target_node_id
        where edge_type not in ('transaction', 'has_record') order by all
    """
    assert bank.query(edges, "2024-01-01") == [
        ("address_of", "1 Quay Road", "Opal Ltd"),
        ("external_relationship", "Eve Voss", "Opal Ltd"),
        ("has_account", "Ada Quill", "A"),
        ("has_account", "Bo Renn", "B"),
        ("has_event", "A", "E1"),
        ("has_event", "Ada Quill", "E1"),
        ("in_case", "E1", "K1"),
        ("related_to", "Ada Quill", "Bo Renn"),
    ]
    assert bank.query("select other_names from graph.customer where record_key = 'bank:007'") == [
        (["Ada Marsh"],)
    ]


def test_a_transfer_on_both_accounts_is_one_edge(bank):
    (employer,), (yolo,) = bank.query(
        "select record_key from graph.derived_entity where name < 'Z' order by name", "2024-01-01"
    )
    assert bank.query(MOVES, "2024-01-01") == [
        *sorted([("cash", "bank:A", "bank:A", 30, None), ("cash", employer, "bank:B", 5, None)]),
        ("namesake", "bank:A", "bank:THEM/B", 40, None),
        ("one-id", "bank:A", "bank:B", 10, "bank:one-id"),
        ("out1", "bank:A", "bank:B", 20, "bank:in1"),
        ("out2", "bank:A", "bank:B", 20, None),
        ("slow", "bank:A", "bank:B", 60, None),
        ("stray", yolo, "bank:X", 50, None),
    ]


def test_late_legs_join_their_transfer_on_its_own_date(bank):
    late = "select transaction_id, booked_on::text, paired_record_key from graph.transaction where amount in (20, 60)"
    assert sorted(bank.query(late, "2024-01-03")) == [
        ("out1", "2024-01-01", "bank:in1"),
        ("out2", "2024-01-01", "bank:in2"),
        ("slow", "2024-01-01", "bank:slow"),
    ]


def test_old_dates_leave_the_window(bank):
    assert bank.query(MOVES) == [("new", "bank:A", "bank:A", 1, None), ("slow", "bank:A", "bank:B", 60, None)]
    assert bank.query("from graph.derived_entity") == []
    assert bank.query("select count(*) from inputs.transactions") == [(13,)]


def test_an_unknown_account_is_flagged_until_it_arrives(bank):
    flags = """
        select (select is_unknown from graph.account where record_key = 'bank:X'), is_unknown_account
        from graph.transaction where transaction_id = 'stray'
    """
    assert bank.query(flags, "2024-01-01") == [(True, True)]
    assert bank.query(flags, "2024-01-03") == [(False, False)]


def test_an_edge_waits_for_its_node(bank):
    holders = "select count(*) from graph.has_account where source_key = 'bank:late'"
    assert (bank.query(holders, "2024-01-01"), bank.query(holders)) == ([(0,)], [(1,)])
    assert any(
        "1 has_account edges lack a node" in text
        for (text,) in bank.query("select message from audit.notices")
    )


def test_changes_are_exact_and_ids_stable(bank):
    ids = "select record_key, node_id from graph.customer"
    before, after = dict(bank.query(ids, "2024-01-01")), dict(bank.query(ids))
    assert before["bank:007"] == after["bank:007"]
    changes = """
        select change, element_id from graph.changes where business_date = '2024-01-03' and element_type = 'customer'
    """
    assert sorted(bank.query(changes)) == [
        ("delete", before["bank:3"]),
        ("insert", after["bank:late"]),
        ("update", before["bank:007"]),
    ]
    assert bank.query("select city from graph.customer where customer_id = '007'", "2024-01-02") == [
        ("Leeds",)
    ]


def test_money_reconciles_by_currency(bank):
    money = """
        select currency, graph_rows, graph_amount from audit.reconciliation
        where business_date = '2024-01-01' and input_table = 'transactions' order by all
    """
    assert bank.query(money) == [("EUR", 8, Decimal(250)), ("JPY", 1, Decimal(5)), ("USD", 1, Decimal(11))]


def test_empty_providers(bank):
    columns = bank.query("select column_name, column_type from (describe graph.device)")
    assert columns[-2:] == [("name", "VARCHAR"), ("phone_number", "INTEGER")]
    assert bank.query("select count(*) from graph.providers where provider like '%_extra_edge_%'") == [
        (11 * 11,)
    ]
    own = bank.fcg(
        "query", "select count(weight) as n from graph.device_extra_edge_device", "--format", "csv"
    )
    assert own.stdout == "n\n0\n"
