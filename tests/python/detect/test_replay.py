import gzip
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from dbt_project import ROOT
from event_time_support import (
    RULES,
    as_line,
    disordered,
    named,
    oracle,
    payment,
    payments,
)
from fincrime_graph.detect.monitoring.rules import read_rules
from fincrime_graph.detect.stream.lines import read_lines
from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.detect.stream.publication import Publication
from fincrime_graph.detect.stream.regular import decode_batch, read_regular
from fincrime_graph.detect.stream.replay import replay
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import reading

ROWS = payments(0)
PAIR = [as_line(payment(0, lat=1.0)), as_line(payment(60, lat=2.0))]


@pytest.fixture(scope="module")
def bank(demo):
    for name, sql in RULES.items():
        demo.write(f"models/monitoring/{name}.sql", sql)
    return demo


def written(path):
    alerts = sorted(map(json.loads, path.read_text().splitlines()), key=lambda alert: alert["alert_id"])
    return [alert | {"ts": datetime.fromisoformat(alert["ts"]).replace(tzinfo=None)} for alert in alerts]


def write(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def without_warehouse(file, output=None, names=("distant_transactions",), **more):
    return replay(file, output or file.with_name("out.jsonl"), ROOT, file.with_name("none"), names, **more)


def test_a_file_sorted_by_account_and_a_stream_give_the_alerts_of_the_oracle(bank, tmp_path):
    """test_monitoring_runs.py compares a replay with dbt run."""
    lines = [as_line(row) for row in sorted(ROWS + ROWS[:5], key=lambda row: row["account_id"])]
    lines[2:2] = ["Mary Major", "", '{"ts": "2024-01-01", "account_id": "A0", "transaction_id": "x"}']
    file, output = write(tmp_path / "in.jsonl", lines), tmp_path / "out.jsonl"
    stored, runs = sorted(bank.warehouse.rglob("*.parquet")), bank.query("from audit.runs")

    result = bank.fcg("stream", "replay", file, "--output", output)

    alerts = written(output)
    # Nobody in this warehouse holds the accounts.
    assert named(alerts) == {each for each in oracle(ROWS) if each[0] != "entity_velocity"}
    assert {alert["rule"] for alert in alerts} > {"large_in_pounds", "after_a_credit", "velocity"}
    counts = f"events: {len(ROWS) + 5}, bad lines: 2, duplicates: 5, late: 0, alerts: {len(alerts)}"
    assert counts in result.stdout
    assert "line 3: the message is not JSON" in result.stderr and "line 5: amount is missing" in result.stderr
    assert "Mary" not in result.stderr
    assert (sorted(bank.warehouse.rglob("*.parquet")), bank.query("from audit.runs")) == (stored, runs)

    lateness = timedelta(minutes=2)
    rows = [*disordered(ROWS, random.Random(1), lateness), payment(30, lat=0.0)]
    write(file, map(as_line, rows))
    summary = replay(file, output, bank.root, bank.warehouse, (), lateness, block_bytes=10_000)
    assert (summary.late, summary.duplicates) == (1, len(rows) - len(ROWS) - 1)
    assert written(output) == alerts


def test_it_needs_no_warehouse_and_the_first_of_two_versions_stands(tmp_path):
    file = write(tmp_path / "in.jsonl", [*PAIR, PAIR[0], as_line(payment(60, lat=1.0))])
    summary = without_warehouse(file, names=())
    assert (summary.duplicates, summary.conflicts, summary.without_tables) == (2, 1, ["entity_velocity"])
    assert named(written(tmp_path / "out.jsonl")) == {("distant_transactions", "A0", "T60", "T0")}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.jsonl", "out.jsonl"]


def test_an_empty_file_gives_an_empty_file(tmp_path):
    assert without_warehouse(write(tmp_path / "in.jsonl", [])).events == 0
    assert (tmp_path / "out.jsonl").read_text() == ""


@pytest.mark.parametrize("block", [7, 5_000, 1 << 20])
def test_lines_keep_their_numbers_across_blocks(tmp_path, block):
    text = "\r\n".join([PAIR[0], "", "x" * 70_000, "  ", "[]", PAIR[1]])
    (tmp_path / "in.gz").write_bytes(gzip.compress(text.encode("utf-8-sig")))
    batches = list(read_lines(tmp_path / "in.gz", Decoder(), block))
    assert [line for batch in batches for line, _ in batch.faults] == [3, 5]
    assert [id for batch in batches for id in batch.events["transaction_id"].to_pylist()] == ["T0", "T60"]


@pytest.mark.parametrize(
    ("name", "content", "more", "message"),
    [
        ("in.csv", b"ts,account_id\n2024-01-01,A\n", {}, "has no transaction. On line 1"),
        ("in.jsonl", PAIR[0].encode("utf-16"), {}, "is UTF-16"),
        (
            "in.gz",
            gzip.compress("\n".join(PAIR * 200).encode(), mtime=0)[:-9],
            {"lateness": timedelta(0), "block_bytes": 20_000},
            "not a whole gzip",
        ),
        ("in.jsonl", b"", {"names": ["distant"]}, "no rule distant. Choose from distant_transactions"),
        ("out.jsonl", b"as before", {}, "is the input"),
    ],
    ids=["csv", "utf-16", "cut off", "unknown rule", "same file"],
)
def test_a_refusal_leaves_the_output_as_it_was(tmp_path, name, content, more, message):
    (tmp_path / "out.jsonl").write_text("as before")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Refusal, match=message):
        without_warehouse(tmp_path / name, **more)
    assert (tmp_path / "out.jsonl").read_text() == "as before"
    assert {path.name for path in tmp_path.iterdir()} == {name, "out.jsonl"}


def test_a_block_is_read_as_its_lines_are_or_left_to_the_decoder():
    values = [
        *("null", "true", "1", "2", "-0", "1.0", "-12.3456", "1.23456", "1.230000", "1e2", "1E-9", "1e400", "91"),
        *("Infinity", "99999999999999.9999", "100000000000000", "1" * 40, "0." + "0" * 40 + "1", "1704067200", "{}"),
        *('""', '" a "', '"1"', '"1,234"', '"1e2"', '"+5"', '"NaN"', '"é"', '"\\ud800"', '"\\u0000"', '"a\tb"', '"}"'),
        *("NaN", '"2024-02-30T00:00:00"', '"2024-01-01 10:00:00+02:00"', '1}\n', '1,"amount":2', "1} 5", "1,"),
        *("05", "-05", ".5", "-.5", "5.", "-", "--5", "5-5", "5/5", "5.5.5", "+5", "0x1", "nul", "nulll", '"', '"a"b"'),
    ]  # fmt: skip
    good = {"ts": '"2024-01-01T00:00:00Z"', "account_id": '"A"', "transaction_id": '"T"', "amount": "1"}
    names = ["ts", "account_id", "amount", "lat", "currency", "counterparty_name", "schema_version", "other"]
    decoder, taken = Decoder(), 0

    def written(fields):
        return "{" + ",".join(f'"{key}":{text}' for key, text in fields.items()) + "}"

    for name in names:
        for value in values:
            line = written(good | {name: value})
            # With the same keys as its neighbour a line is cut, and with others it is parsed.
            for first in (PAIR[0], written(good | {name: good.get(name, "null")})):
                block = f"{first}\r\n{line}".encode()
                if (events := read_regular(block, decoder)) is not None:
                    assert events.equals(decoder.decode(block.split(b"\n")).events), line
                    taken += 1
    assert taken > 100


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_lines_with_the_same_keys_need_no_parser(monkeypatch, separators):
    monkeypatch.delattr("pyarrow.json.read_json")
    rows = [
        json.loads(PAIR[0]) | more
        for more in ({"lat": -0.5, "channel": "é {"}, {"lat": None, "channel": None})
    ]
    lines = [json.dumps(row, separators=separators, ensure_ascii=False).encode() for row in rows]
    assert read_regular(b"\n".join(lines), Decoder()).equals(Decoder().decode(lines).events)


@pytest.mark.parametrize("odd", [None, b"", b"{", "\n".join(PAIR).encode(), PAIR[0].encode() + b"\n"])
def test_an_odd_message_keeps_its_place_in_a_batch(monkeypatch, odd):
    monkeypatch.setattr("fincrime_graph.detect.stream.regular._MESSAGES_AT_ONCE", 2)
    values, decoder = [*map(str.encode, PAIR), odd, *map(str.encode, PAIR)], Decoder()
    quick, slow = decode_batch(values, decoder), decoder.decode(values)
    assert (quick.events, list(quick.positions), quick.faults) == (
        slow.events,
        list(slow.positions),
        slow.faults,
    )


def test_a_workers_read_of_published_tables_is_logged(bank):
    Publication(bank.root, bank.warehouse, read_rules(bank.root)).close()
    with reading(bank.warehouse, None, "test", tables="audit.access_log") as read:
        entries = read.con.sql("select query, outcome from audit.access_log where command = 'stream run'")
        ((rules, outcome),) = entries.fetchall()
    assert "entity_velocity" in rules and outcome == "done"


@pytest.mark.parametrize("lateness", [None, timedelta(0)])
def test_a_rule_that_fails_on_a_row_is_named_and_the_row_is_not(project, tmp_path, lateness):
    sql = "select account_id, transaction_id, ts from {{ ref('transactions') }} where channel::int > 1"
    project.write("models/monitoring/casting.sql", sql)
    file = write(tmp_path / "in.jsonl", [as_line(payment(0, channel="secret"))])
    with pytest.raises(Refusal, match=r"casting\.sql failed") as raised:
        replay(file, tmp_path / "out.jsonl", project.root, project.warehouse, ["casting"], lateness)
    assert "secret" not in str(raised.value)


def test_a_log_behind_an_open_descriptor_is_not_replaced(tmp_path):
    (log := tmp_path / "log").write_text("as before")
    with log.open("a") as held, pytest.raises(Refusal, match="is not a file"):
        without_warehouse(write(tmp_path / "in.jsonl", PAIR), Path(f"/dev/fd/{held.fileno()}"))
    assert log.read_text() == "as before"
