"""Messages from confluent-kafka's own serializers, through a registry on loopback."""

import json
from base64 import b64encode
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from fincrime_graph.detect.stream import registry as registry_module
from fincrime_graph.detect.stream.messages import Decoder, framed
from fincrime_graph.detect.stream.records import SCHEMA_FILE
from fincrime_graph.errors import Refusal
from registry_support import SchemaRegistry, serving

PLAIN = {
    "ts": "2024-01-02T10:00:00Z",
    "account_id": "7",
    "transaction_id": "T1",
    "amount": -12.3,
    "lat": 51.5074,
}
JSON = json.dumps(PLAIN).encode()
[ROW] = Decoder().decode([JSON]).events.to_pylist()
TYPES = {
    "ts": "string",
    "account_id": "string",
    "transaction_id": "string",
    "amount": "double",
    "lat": "double",
}


@pytest.fixture
def registry(monkeypatch):
    # However slow the machine, nothing is asked twice for that.
    monkeypatch.setattr(registry_module, "TIMEOUT", 180)
    monkeypatch.setattr(registry_module, "RETRY_UNKNOWN", 3600)
    registry = SchemaRegistry()
    with serving(registry) as registry.url:
        yield registry


def record(name="Payment", **types):
    fields = [{"name": field, "type": kind} for field, kind in types.items()]
    return json.dumps({"type": "record", "name": name, "fields": fields})


def produce(registry, serializer, schema, fields, headers=None, **conf):
    client = SchemaRegistryClient({"url": registry.url, "timeout": 180})
    conf["subject.name.strategy.type"] = "TOPIC"
    if headers is not None:
        conf["schema.id.serializer"] = header_schema_id_serializer
    write = serializer(schema_registry_client=client, schema_str=schema, conf=conf)
    return write(fields, SerializationContext("transactions", MessageField.VALUE, headers))


def prefix(registry, schema, kind="AVRO", references=()):
    added = registry.add("other", {"schema": schema, "schemaType": kind, "references": list(references)})
    return b"\0" + added["id"].to_bytes(4)


def test_versions_and_formats_share_a_topic_and_each_schema_is_fetched_once(registry):
    second = TYPES | {
        "ts": {"type": "long", "logicalType": "timestamp-millis"},
        "account_id": "long",
        "amount": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
        "lat": ["null", "float"],
        "lon": ["null", "double"],
        "tags": {"type": "array", "items": "string"},
    }
    changed = {
        "ts": datetime(2024, 1, 2, 10, tzinfo=UTC),
        "account_id": 7,
        "amount": Decimal("-12.30"),
        "tags": ["a"],
    }
    headers = []
    values = [
        produce(registry, AvroSerializer, record(**TYPES), PLAIN),
        produce(registry, AvroSerializer, record(**second), PLAIN | changed | {"lon": float("nan")}),
        produce(registry, AvroSerializer, record(**TYPES | {"amount": "float"}), PLAIN),
        produce(registry, JSONSerializer, SCHEMA_FILE.read_text(), PLAIN),
        framed(produce(registry, AvroSerializer, record(**TYPES), PLAIN, headers), headers),
        framed(JSON, [("trace", b"1")]),
    ]
    registry.asked.clear()
    decoder = Decoder(registry.url)
    for _ in range(2):
        decoded = decoder.decode(values * 3)
        assert (decoded.faults, decoded.events.to_pylist()) == ([], [ROW] * 18)
    assert len(registry.asked) == 5


def test_references_come_from_the_registry_and_from_nowhere_else(registry):
    registry.add("shop", {"schema": record("Shop", town="string")})
    schema = Schema(record(**TYPES, shop="Shop"), "AVRO", [SchemaReference("Shop", "shop", 1)])
    avro = produce(registry, AvroSerializer, schema, PLAIN | {"shop": {"town": "Leeds"}})
    registry.add("debit", {"schema": '{"maximum": 0}', "schemaType": "JSON"})
    reference = {"name": "debit.json", "subject": "debit", "version": 1}
    debits = prefix(registry, '{"properties": {"amount": {"$ref": "debit.json"}}}', "JSON", [reference])
    outside = prefix(registry, json.dumps({"$ref": f"{registry.url}/outside"}), "JSON")
    decoded = Decoder(registry.url).decode(
        [avro, debits + JSON, debits + JSON.replace(b"-12", b"12"), outside + JSON]
    )
    assert decoded.events.to_pylist() == [ROW] * 2
    assert decoded.faults == [
        (2, "the message does not fit its JSON Schema"),
        (3, "the message's schema cannot be read"),
    ]
    assert "/outside" not in registry.asked


def test_bad_messages_have_reasons_and_spare_their_neighbours(registry):
    good = produce(registry, AvroSerializer, record(**TYPES), PLAIN)
    cases = [
        (good[:-3], "does not fit its Avro schema"),
        (good[:5] + b"\xfe" * 9 + b"\1", "does not fit its Avro schema"),
        (good + good[5:], "has more after its first Avro record"),
        (good[:3], "ends within its schema's id"),
        (b"\0\xff\xff\xff\xff" + good[5:], "is not in the registry"),
        (produce(registry, AvroSerializer, record(**TYPES), PLAIN | {"lat": 95}), "lat is not a number from"),
        (produce(registry, AvroSerializer, record(ts="string"), PLAIN), "account_id is missing"),
        (
            produce(
                registry, AvroSerializer, record(**TYPES | {"amount": "bytes"}), PLAIN | {"amount": b"12"}
            ),
            "type",
        ),
        (prefix(registry, '"string"') + b"\2a", "is not an object"),
        (prefix(registry, "message Payment {}", "PROTOBUF"), "neither Avro nor JSON Schema"),
        (prefix(registry, record(shop="Unknown")), "cannot be read"),
        (prefix(registry, record(next=["null", "Payment"])) + b"\2" * 60_000, "recursive"),
        (
            prefix(registry, record(all={"type": "array", "items": "null"})) + b"\xfe" * 7 + b"\1",
            "empty values",
        ),
        (prefix(registry, "{}", "JSON") + b"{", "is not JSON"),
    ]
    decoded = Decoder(registry.url).decode([each for value, _ in cases for each in (value, good)])
    assert decoded.events.to_pylist() == [ROW] * len(cases)
    assert [
        (part, reason)
        for (_, part), (_, reason) in zip(cases, decoded.faults, strict=True)
        if part not in reason
    ] == []


def test_a_json_schema_is_of_draft_7_unless_it_says_otherwise(registry):
    pair = {"properties": {"pair": {"items": [{"type": "string"}]}}}
    latest = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "dependentRequired": {"ts": ["pair"]},
    }
    values = [prefix(registry, json.dumps(schema), "JSON") + JSON for schema in (pair, latest)]
    assert Decoder(registry.url).decode(values).faults == [(1, "the message does not fit its JSON Schema")]


def test_a_registry_that_is_down_is_waited_for(registry):
    value, pauses = produce(registry, AvroSerializer, record(**TYPES), PLAIN), []
    registry.failures = [
        None,
        (500, {"error_code": 50001}),
        (429, b""),
        (503, b"<html>"),
        (200, b"<html>"),
        (200, {}),
        None,
    ]
    decoded = Decoder(registry.url, pause=pauses.append).decode([JSON, value])
    assert (decoded.faults, decoded.events.to_pylist()) == ([], [ROW] * 2)
    assert pauses == [0.25, 0.5, 1, 2, 4, 8, 10]


def test_an_unknown_schema_is_asked_for_again_only_after_a_while(registry, monkeypatch):
    decoder = Decoder(registry.url)
    assert len(decoder.decode([b"\0\0\0\0\2" + JSON] * 50).faults) == 50
    assert len(registry.asked) == 1
    monkeypatch.setattr(registry_module, "RETRY_UNKNOWN", 0)
    assert decoder.decode([b"\0\0\0\0\1" + JSON]).faults
    assert not decoder.decode([prefix(registry, "{}", "JSON") + JSON]).faults


def test_wrong_credentials_or_a_wrong_address_stop_the_stream(registry, monkeypatch):
    value = produce(registry, AvroSerializer, record(**TYPES), PLAIN)
    with pytest.raises(Refusal, match="status 404"):
        Decoder(f"{registry.url}/elsewhere").decode([value])
    with pytest.raises(Refusal, match="must start with http") as refusal:
        Decoder("key:secret@registry")
    assert "secret" not in str(refusal.value)
    registry.authorization = f"Basic {b64encode(b'key:secret').decode()}"
    with pytest.raises(Refusal, match="status 401"):
        Decoder(registry.url).decode([value])
    monkeypatch.setenv("FCG_REGISTRY_BASIC_AUTH_USER_INFO", "key:secret")
    assert Decoder(registry.url).decode([value]).events.to_pylist() == [ROW]
