"""What follows from the transactions that a date touched equals what follows from all of them."""

import random
from datetime import date, timedelta

import pytest

from effort import some_of
from graph_support import Graph, shipped

MODELS = {
    **dict.fromkeys(["accounts", "transactions"], "view"),
    **dict.fromkeys(["int_legs_counted", "int_accounts_unknown"], "history"),
    **dict.fromkeys(["account", "derived_entity"], "node"),
    **dict.fromkeys(["int_transactions_touched", "int_legs_nearby"], "stored"),
    "int_legs_selected": "view",
    "int_legs_paired": "stored",
    "transaction": "edge",
}
COMPARED = ["int_legs_counted", "account", "derived_entity", "transaction"]
LEG = "transaction_id,account_id,ts,amount,currency,counterparty_account_id,counterparty_name\n"


def random_files(dice, day):
    """So few ids that legs pair, and replace those of earlier dates."""

    def keys(most):
        return [f"{id // 5},{id % 5}" for id in dice.sample(range(60), most)]

    def leg(key):
        ts = f"{day - timedelta(dice.choice([0, 0, 0, 1, 2, 4, -1]))} 0{dice.randrange(3)}:00"
        choices = ["-1", "1"], ["EUR", "EUR", ""], ["", "", *"012345"], ["", "Ann", "Bo"]
        return ",".join([key, ts, *map(dice.choice, choices)])

    accounts = [f"{id},{dice.choice(['EUR', 'EUR', 'USD'])}" for id in dice.sample(range(6), 4)]
    files = {
        "accounts": ("account_id,currency\n", accounts),
        "transactions": (LEG, map(leg, keys(25))),
        "transactions_deleted": ("transaction_id,account_id\n", keys(4)),
        "fixes": (LEG, map(leg, keys(6))),
        "fixes_deleted": ("transaction_id,account_id\n", keys(20)),
    }
    return {
        f"{name}.csv": header + "".join(f"{row}\n" for row in rows)
        for name, (header, rows) in files.items()
        if dice.random() < 0.7
    }


@pytest.mark.parametrize("seed", some_of(0, 1))
def test_any_history_equals_its_whole_builds(tmp_path, seed):
    dice, day = random.Random(seed), date(2024, 1, 1)
    delta, whole = Graph(tmp_path / "delta", shipped(MODELS)), Graph(tmp_path / "whole", shipped(MODELS))
    if seed % 2:
        for graph in (delta, whole):
            # A part of its own, whose rows hide those of the other.
            fixes = {"extract": "fixes", "pattern": "fixes", "load_type": "delta", "load_order": 2}
            graph.seed("source_files", source="bank", input_table="transactions", **fixes)
    for gap in [0, 1, 1, 0, 2, 1, 1]:
        day += timedelta(gap)
        for file, text in random_files(dice, day).items():
            delta.land(str(day), file, text)
            whole.land(str(day), file, text)
        delta.run(str(day))
        whole.run(str(day), full_refresh=True)
        for table in COMPARED:
            versions = f"from history.graph__{table} order by all"
            assert delta.query(versions) == whole.query(versions), (table, day)
    assert delta.query("from history.graph__transaction where paired_record_key is not null")
    assert delta.query("from history.graph__derived_entity where _change = 'delete'")
