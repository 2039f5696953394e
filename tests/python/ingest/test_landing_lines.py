"""Passing over the unchanged lines of a full extract gives what reading them all does."""

import random
from datetime import date, timedelta

import pytest

from effort import some_of
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing import lines, mapping, parser, sieve
from landing_support import D1, D2, D3, D4, Bank, people

COMPARED = [
    "from history.received__bank__customers",
    "select * exclude (modified_ns, run_id) from landing.files",
    "from landing.rejected_rows",
    "from landing.ignored_values",
]


@pytest.fixture
def rows_typed(monkeypatch):
    """How many rows each reading of a file had to type."""
    counts, read = [], mapping.read_delimited

    def counted(*args):
        rows = read(*args)
        counts.append(len(rows.lines))
        return rows

    monkeypatch.setattr(lines, "LEAST_BYTES", 0)
    monkeypatch.setattr(mapping, "read_delimited", counted)
    return counts


def random_row(dice, id):
    name = dice.choice(["Ann", "Bo", " Bo", '"Renn, Bo"', "Zoë", f'"Cy\n{dice.randrange(30)},Ann,,\nTamm"'])
    born = dice.choices(["", "03/04/1980", "23/04/1980", "04/23/1980", "never"], [10, 10, 40, 0.4, 3])[0]
    return dice.choices([f"{id},{name},{born},", f"{id},{name}", f",{name},,"], [30, 1, 1])[0]


def outcome(bank, day, options):
    try:
        bank.run(day, **options)
    except Refusal as refusal:
        return str(refusal)
    return bank.notices, [bank.query(f"{query} order by all") for query in COMPARED]


@pytest.mark.parametrize("seed", some_of(1, 2, 3, 4))
def test_any_history_loads_as_if_every_line_were_read(tmp_path, monkeypatch, rows_typed, seed):
    dice = random.Random(seed)
    monkeypatch.setattr(parser, "BLOCK_CHARACTERS", dice.choice([30, 200, 10_000]))
    banks = {least: Bank(tmp_path / str(least)) for least in (0, 2**40)}
    for bank in banks.values():
        bank.extract("customers", pattern="customers*", on_conflict=["stop", "keep_one"][seed % 2])
        bank.seed(
            "source_files",
            **{"source": "bank", "extract": "news", "pattern": "news", "input_table": "customers"},
            **{"load_type": "delta", "part": "customers"},
        )
    rows = {id: f"{id},Ann,23/04/1980," for id in range(70)}
    day, typed = date(2024, 1, 1), dict.fromkeys(banks, 0)
    for _ in range(9):
        day += timedelta(dice.random() < 0.8)
        rows |= {id: random_row(dice, id) for id in dice.sample(range(75), 6)}
        rows.pop(dice.randrange(75), None)
        body = [*rows.values(), *dice.sample(list(rows.values()), dice.choice([0, 0, 1]))]
        body += [random_row(dice, dice.randrange(75))] * (dice.random() < 0.2)
        if dice.random() < 0.3:
            dice.shuffle(body)
        header = f"customer_id,{dice.choices(['full_name', 'city'], [9, 1])[0]},date_of_birth,unused\n"
        files = {"customers_1.csv": body[:40], "customers_2.csv": body[40:]} if dice.random() < 0.85 else {}
        if dice.random() < 0.25:
            files["news.csv"] = [f"{id},Di,," for id in dice.sample(range(75), 3)]
        options = {"accept_rejects": "bank.customers"} if dice.random() < 0.7 else {}

        outcomes = []
        for least, bank in banks.items():
            monkeypatch.setattr(lines, "LEAST_BYTES", least)
            for name, text in files.items():
                bank.land(str(day), name, header + "".join(f"{row}\n" for row in text))
            rows_typed.clear()
            outcomes.append(outcome(bank, str(day), options) if files else None)
            typed[least] += sum(rows_typed)
        assert outcomes[0] == outcomes[1]
    assert typed[0] < typed[2**40]


def test_only_changed_lines_are_typed(tmp_path, rows_typed):
    bank = Bank(tmp_path)
    bank.land(D1, "customers.csv", people(*range(50)))
    bank.land(D2, "customers.csv", people(*range(1, 51)).replace("Person 7\n", "Ada\n"))
    bank.land(D3, "customers.csv", people(*range(1, 51)))
    assert bank.run(D1).run(D2).names == {str(id): f"Person {id}" for id in range(1, 51)} | {"7": "Ada"}
    bank.run(D3, full_refresh="true")
    assert rows_typed == [50, 2, 50]


@pytest.mark.parametrize(
    ("last_row", "news", "typed"),
    [("", "", 0), ("50,Di,never,\n", "", 1), ("8,Di\n", "", 1), ("", "customer_id,full_name\n7,Di\n", 1)],
)
def test_the_same_extract_again_loads_as_if_it_were_read(
    tmp_path, monkeypatch, rows_typed, last_row, news, typed
):
    looked, look = [], sieve.Sieve.look
    monkeypatch.setattr(sieve.Sieve, "look", lambda self, text: looked.extend(text) or look(self, text))
    header, rows = (
        "customer_id,full_name,date_of_birth,unused\n",
        [f"{id},Ann,23/04/1980,\n" for id in range(9)],
    )
    again = header + "".join(rows[:8]) + last_row
    outcomes = []
    for options in ({"full_refresh": "true"}, {}):
        bank = Bank(tmp_path / str(len(options)))
        delta = {"extract": "news", "pattern": "news", "load_type": "delta", "part": "customers"}
        bank.seed("source_files", source="bank", input_table="customers", **delta)
        bank.land(D1, "customers.csv", header + "".join(rows))
        bank.land(D2, "customers.csv", again)
        bank.land(D4, "customers.csv", again)
        if news:
            bank.land(D3, "news.csv", news)
        bank.run(D1).run(D2).run(D3)
        looked.clear()
        outcomes.append(outcome(bank, D4, options))
    assert outcomes[0] == outcomes[1]
    assert (bool(looked), rows_typed[-1]) == (bool(typed), typed)


def test_an_export_time_on_every_line_stores_nothing(tmp_path, rows_typed):
    bank = Bank(tmp_path)
    for day in (D1, D2, D3):
        bank.land(
            day, "customers.csv", "customer_id,exported\n" + "".join(f"{id},{day}\n" for id in range(9))
        )
        bank.run(day)
    assert bank.query("select count(*) from history.lines__bank__customers") == [(9,)]
