"""JSON messages: what is taken, what is refused, and that neither depends on the batch."""

import csv
import json
import random
from datetime import datetime
from decimal import Decimal

import jsonschema_rs
import pyarrow as pa
import pytest

from fincrime_graph.detect.stream.fields import Fields, Formats
from fincrime_graph.detect.stream.messages import COLUMNS, EVENTS, Decoder
from fincrime_graph.detect.stream.records import MAX_BYTES, MAX_DEPTH, SCHEMA_FILE
from fincrime_graph.ingest.landing.dates import DateReader
from fincrime_graph.ingest.landing.expressions import sandbox
from fincrime_graph.ingest.landing.numbers import POINT, read_numbers
from fincrime_graph.project.start import start
from landing_support import SEEDS

DECODER = Decoder()
PLAIN = {
    "ts": "2024-01-02T10:00:00Z",
    "account_id": "A1",
    "transaction_id": "T1",
    "amount": -12.3,
    "lat": 51.5,
}
TEN = datetime(2024, 1, 2, 10)


def message(**fields):
    return json.dumps(PLAIN | fields).encode()


def written(name, text):
    return message(**{name: "?"}).replace(b'"?"', text)


def nested(depth):
    return written("extra", b"[" * (depth - 1) + b"]" * (depth - 1))


TAKEN = [
    *(
        (message(ts=ts), "ts", TEN)
        for ts in [
            *(
                "2024-01-02T11:30:00+01:30",
                "2024-01-02T05:00:00-0500",
                "2024-01-02 10:00:00",
                "2024-01-02T10:00",
            ),
            *("2 Jan 2024 10:00 AM UTC", " 2024-01-02T10:00:00.000000999Z ", "1704189600"),
            *(1704189600, 1704189600.0, 1704189600_000, 1704189600_000_000, 1704189600_000_000_000),
        ]
    ),
    (message(ts=1704189600.25), "ts", TEN.replace(microsecond=250_000)),
    (written("ts", b"1.7041896E9"), "ts", TEN),
    (message(account_id=12345678901234567890123), "account_id", "12345678901234567890123"),
    (message(account_id=1.2e10), "account_id", "12000000000"),
    (message(account_id=" 007\u00a0"), "account_id", "007"),
    *(
        (message(amount=amount), "amount", Decimal("-1234.5"))
        for amount in ["-1234.50", "(£1,234.50)", "-1.234,5"]
    ),
    (message(amount=0.1 + 0.2), "amount", Decimal("0.3")),
    (written("amount", b"99999999999999.9999"), "amount", Decimal("99999999999999.9999")),
    (written("amount", b"1.2E7"), "amount", 12_000_000),
    *((message(lat=lat), "lat", None) for lat in [None, "", float("nan")]),
    *((message(lat=lat), "lat", -90) for lat in [-90, "-90.0", "-90,0"]),
    (message(lat=1e-100), "lat", 1e-100),
    (message(currency=" gbp"), "currency", "GBP"),
    (message(channel=""), "channel", None),
    (message(counterparty_name="NaN", lon=float("nan")), "counterparty_name", "NaN"),
    (message(counterparty_name="[" * 50 + '"{'), "counterparty_name", "[" * 50 + '"{'),
    (
        json.dumps(PLAIN | {"channel": "café"}, indent=2, ensure_ascii=False).encode("utf-8-sig"),
        "channel",
        "café",
    ),
    (message(extra={"amount": 5, "items": [{}] * 99}, schema_version=1), "amount", Decimal("-12.3")),
    (nested(MAX_DEPTH), "account_id", "A1"),
    (message().ljust(MAX_BYTES), "account_id", "A1"),
]
REFUSED = [
    (None, "the message is a tombstone"),
    (b"", "the message is empty"),
    (written("extra", b'"caf\xe9"'), "the message is not UTF-8"),
    (message().decode().encode("utf-16"), "the message is not UTF-8"),
    *(
        (message() + gap + message(), "the message has more after its first JSON object")
        for gap in (b"", b"\n", b",")
    ),
    *(
        (part, "the message is not JSON")
        for part in (message()[:30], message()[:-1], b" ", b"secret", b'{"a": NaN')
    ),
    (message(channel="\ud800"), "the message is not JSON"),
    *((other, "the message is not an object") for other in (b"[" + message() + b"]", b"null", b'"secret"')),
    *((nested(depth), "the message is nested more than 32 deep") for depth in (MAX_DEPTH + 1, 30_000)),
    (message().ljust(MAX_BYTES + 1), "the message is larger than 65,536 bytes"),
    (b"\0\0\0\0\1" + message(), "the message starts as a schema registry's do, and no registry is set"),
    (message(schema_version="secret"), "schema_version is not 1"),
    (b"{}", "ts is missing or empty"),
    (message(account_id=" "), "account_id is missing or empty"),
    *((message(account_id=bad), "account_id has the wrong type") for bad in (True, ["secret"], 1.5, 1e17)),
    *((message(amount=bad), "amount has the wrong type") for bad in (True, {"secret": 1}, [1])),
    *(
        (message(amount=bad), "amount is not an amount of at most 14 digits and 4 decimals")
        for bad in ("secret", "1,234", 1.00001, 10**14, 10**50, "NaN", "1.2.3")
    ),
    *(
        (message(ts=bad), "ts is not a real date and time in an accepted format")
        for bad in (
            "2023-02-29T10:00:00Z",
            "2024-01-02T24:00:00",
            "9999-12-31T23:59:59-05:00",
            "01/02/2024 10:00",
            "secret",
            0,
            20240102100000,
        )
    ),
    *((message(lat=bad), "lat is not a number from -90 to 90") for bad in (90.001, "-91", "secret", "inf")),
    (message(lon=181), "lon is not a number from -180 to 180"),
    (message(lon=True), "lon has the wrong type"),
]


def outcomes(values):
    decoded = DECODER.decode(values)
    assert decoded.events.schema == EVENTS
    found = [*zip(decoded.positions.tolist(), decoded.events.to_pylist(), strict=True), *decoded.faults]
    assert sorted(position for position, _ in found) == list(range(len(values)))
    return [dict(found)[position] for position in range(len(values))]


def test_what_producers_send_is_taken():
    for value, name, expected in TAKEN:
        [row] = outcomes([value])
        assert isinstance(row, dict) and row[name] == expected, (value[:200], row)


def test_a_bad_message_has_its_reason():
    assert [outcomes([value])[0] for value, _ in REFUSED] == [reason for _, reason in REFUSED]


def test_no_message_depends_on_its_neighbours():
    dice = random.Random(0)
    values = [case[0] for case in TAKEN + REFUSED]
    for _ in range(150):
        damaged, at = bytearray(message()), dice.randrange(len(message()))
        damaged[at : at + dice.randrange(3)] = dice.choice(
            [b"", b'"', b"}", b"\\", b"9", b"-", dice.randbytes(1)]
        )
        values.append(bytes(damaged))
    alone = {value: outcomes([value])[0] for value in values}
    for size in (0, 2, 5, 30, 300, 3_000):
        batch = dice.choices(values, k=size)
        assert outcomes(batch) == [alone[value] for value in batch]


def test_the_fast_path_agrees_with_a_validator_of_the_shipped_schema():
    schema = json.loads(SCHEMA_FILE.read_text())
    assert set(schema["properties"]) == {*EVENTS.names, "schema_version"}
    documents = [PLAIN, [], 1, *({key: PLAIN[key] for key in PLAIN if key != name} for name in PLAIN)]
    anything = [None, True, [], {}, "", 1, 2, -90, 90.5, -180, 180.5, 1e14, 10**14 - 1, "1"]
    for name in [*schema["properties"], "extra"]:
        # Whether text or a number reads as a time is beyond a schema.
        values = [*anything[:5], 1704189600, 1704189600.5] if name == "ts" else anything
        documents += [PLAIN | {name: value} for value in values]
    verdicts = [
        isinstance(each, dict) for each in outcomes([json.dumps(each).encode() for each in documents])
    ]
    validator = jsonschema_rs.validator_for(schema)
    assert [
        each
        for each, is_taken in zip(documents, verdicts, strict=True)
        if validator.is_valid(each) != is_taken
    ] == []
    assert 50 < sum(verdicts) < len(verdicts) - 50


def test_the_columns_are_those_of_the_daily_load():
    with (SEEDS / "input_columns.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["input_table"] == "transactions"]
    assert {(c.name, c.data_type, c.is_required, c.maximum) for c in COLUMNS} == {
        (
            row["column_name"],
            row["data_type"],
            row["is_required"] == "true",
            float(row["maximum"] or 0) or None,
        )
        for row in rows
    }


@pytest.mark.parametrize("zone", ["UTC", "Europe/London"])
def test_times_are_those_of_the_daily_load(zone):
    pick = random.Random(zone).choice
    texts = [
        f"{pick([1999, 2000, 2023, 2024, 2100])}-{pick(range(14)):02}-{pick([0, 1, 27, 28, 29, 30, 31, 32]):02}"
        f"{pick('T ')}{pick([0, 1, 2, 23, 24]):02}:{pick([0, 30, 59, 60]):02}:{pick([0, 1, 59, 60]):02}"
        + pick(["", ".5", ".123456", ".123456789", ".1234567891"])
        + pick(["", "", "Z", "+01:00", "-0930", "+14:59", "+15:00", "+01:60", "+02"])
        for _ in range(4_000)
    ] + ["2024-03-31T01:30:00", "2024-10-27T01:30:00"]
    daily = DateReader(["YYYY-MM-DD"], set()).times(pa.chunked_array([texts]), zone, sandbox())
    assert Fields(Formats(zone)).times(pa.array(texts)).to_pylist() == daily.to_pylist()
    assert 500 < daily.null_count < 3_500


def test_amounts_are_those_of_the_daily_load():
    dice = random.Random(0)

    def digits(most):
        return "".join(dice.choices("0019", k=dice.randrange(most)))

    texts = [
        dice.choice(["", "-", "+"]) + digits(17) + dice.choice([".", ".", ""]) + digits(12)
        for _ in range(4_000)
    ]
    options = {"declared": POINT, "settled": set(), "point_is_usual": True}
    daily = read_numbers(pa.chunked_array([texts]), "money", sandbox(), **options)
    assert Fields(Formats()).numbers(pa.array(texts), "money").to_pylist() == daily.to_pylist()
    assert 500 < daily.null_count < 3_500


def test_a_projects_time_zone_and_date_format_apply(tmp_path):
    start(tmp_path)
    seeds = tmp_path / "seeds"
    (seeds / "source_files.csv").write_text("source,extract,time_zone\nbank,transactions,America/New_York\n")
    (seeds / "source_columns.csv").write_text(
        "source,input_table,column_name,format\nbank,transactions,ts,D/M/YYYY\n"
    )
    times = ["2024-01-02T05:00:00", "02/01/2024 05:00", "2024-01-02T10:00:00Z", 1704189600]
    events = Decoder(project=tmp_path).decode([message(ts=ts) for ts in times]).events
    assert events["ts"].to_pylist() == [TEN] * 4
