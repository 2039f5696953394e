"""Small dense streams, rules of every kind that the engine treats apart, and plain Python for the shipped ones."""

import json
import math
import random
from datetime import datetime, timedelta
from itertools import permutations

from fincrime_graph.detect.stream.messages import Decoder

START = datetime(2024, 1, 1, 8)
WINDOW = timedelta(minutes=10)
# A1 and A2 are joint, so entities form a chain. A7 has no holder.
HOLDERS = {"C0": ["A0", "A1"], "C1": ["A1", "A2"], "C2": ["A2", "A3"], "C3": ["A4", "A5"], "C4": ["A6"]}
CURRENCIES = {f"A{number}": ("EUR", "GBP")[number % 2] for number in range(7)}

_LOOK_BACK = "{{ config(meta={'look_back': '10 minutes'}) }}"
_ENTITY = """
    {name} as (
        select members.entity_id, paid.account_id, paid.transaction_id, paid.ts, paid.amount
        from {{{{ ref('transactions') }}}} as paid
        inner join {{{{ ref('account_holders') }}}} as holders on paid.account_key = holders.account_key
        inner join {{{{ ref('entity_members') }}}} as members on holders.customer_key = members.record_key)"""
RULES = {
    "large_in_pounds": """
        select account_id, transaction_id, ts from {{ ref('transactions') }} where currency = 'GBP' and amount < -80""",
    "after_a_credit": f"""{_LOOK_BACK}
        select account_id, transaction_id, ts from {{{{ ref('transactions') }}}} as paid
        where amount < -60 and exists (
            select 1 from {{{{ ref('transactions') }}}} as credit
            where credit.account_id = paid.account_id and credit.amount > 0
                and credit.ts between paid.ts - interval 10 minutes and paid.ts)""",
    "after_an_entitys_credit": f"""{_LOOK_BACK}
        with {_ENTITY.format(name="held")}
        select account_id, transaction_id, ts from held as paid
        where amount < -60 and exists (
            select 1 from held as credit
            where credit.entity_id = paid.entity_id and credit.amount > 0
                and credit.ts between paid.ts - interval 10 minutes and paid.ts)""",
}


def payment(seconds, account="A0", id=None, amount=-1, lat=None, **more):
    ts = START + timedelta(seconds=seconds)
    place = {} if lat is None else {"lat": lat, "lon": 0.0}
    return (
        {"ts": ts, "account_id": account, "transaction_id": id or f"T{seconds}", "amount": amount}
        | place
        | more
    )


def payments(seed, count=260):
    """In the order of time, on a coarse grid, so that equal times and exact windows are common."""
    dice, rows, seconds = random.Random(seed), [], 0
    for number in range(count):
        seconds += 86_400 * 3 if number == count // 2 else dice.choice([0, 0, 0, 30, 30, 60])
        rows.append(
            payment(
                seconds,
                f"A{dice.choice([0, 1, 2, 3, 4, 5, 6, 6, 6, 7, 7, 7])}",
                f"T{dice.randrange(10**9)}",
                dice.randint(-100, 20),
                dice.choice([None, 51.5, 51.5, 51.5, 51.508, 51.51]),
                channel=dice.choice(["card", "card", None, "online"]),
                currency=dice.choice([None, None, "GBP"]),
            )
        )
        # The other leg of a transfer has the same id.
        if dice.random() < 0.05 and rows[-1]["account_id"] != "A5":
            rows.append(rows[-1] | {"account_id": "A5", "amount": -rows[-1]["amount"]})
    return rows


def disordered(rows, dice, lateness):
    """With repeats, each delayed by up to the lateness."""
    sent = rows + dice.sample(rows, len(rows) // 10)
    return sorted(sent, key=lambda row: row["ts"] + lateness * dice.choice([0, 1, dice.random()]))


def as_line(row):
    return json.dumps(row, default=datetime.isoformat)


def as_events(rows):
    decoded = Decoder().decode([as_line(row).encode() for row in rows])
    assert not decoded.faults
    return decoded.events


def oracle(rows):
    """The rule, account, transaction and related transaction of each alert of the shipped rules."""
    alerts = {
        ("distant_transactions", later["account_id"], later["transaction_id"], earlier["transaction_id"])
        for earlier, later in permutations(
            [r for r in rows if "lat" in r and r.get("channel") != "online"], 2
        )
        if earlier["account_id"] == later["account_id"]
        and (earlier["ts"], earlier["transaction_id"]) < (later["ts"], later["transaction_id"])
        and later["ts"] - earlier["ts"] <= WINDOW
        and 6371 * math.radians(abs(later["lat"] - earlier["lat"])) > 1
    }
    for account in {row["account_id"] for row in rows}:
        alerts |= _bursts("velocity", rows, [account], lambda paid: len(paid) >= 10)
    for accounts in HOLDERS.values():
        alerts |= _bursts(
            "entity_velocity",
            rows,
            accounts,
            lambda paid: len(paid) >= 6 and len({r["account_id"] for r in paid}) > 1,
        )
    return alerts


def _bursts(rule, rows, accounts, is_burst):
    paid, alerts = [row for row in rows if row["account_id"] in accounts and row["amount"] < 0], set()
    for ts in {row["ts"] for row in paid}:
        recent = [row for row in paid if ts - WINDOW <= row["ts"] <= ts]
        if is_burst(recent) and not is_burst([row for row in recent if row["ts"] < ts]):
            id, account = max((row["transaction_id"], row["account_id"]) for row in recent if row["ts"] == ts)
            alerts.add((rule, account, id, None))
    return alerts


def named(alerts, rules=("distant_transactions", "velocity", "entity_velocity")):
    columns = ("rule", "account_id", "transaction_id", "related_transaction_id")
    return {tuple(alert[name] for name in columns) for alert in alerts if alert["rule"] in rules}
