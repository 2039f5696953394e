"""What the worker writes to each topic."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import duckdb
import pyarrow as pa
from confluent_kafka import Message, Producer

from fincrime_graph.detect.monitoring.rules import ALERTS, WRITTEN_TS
from fincrime_graph.detect.stream.recent import read_once
from fincrime_graph.detect.stream.settings import Settings
from fincrime_graph.detect.stream.store import SEQUENCE, Kind
from fincrime_graph.sql import identifier

# A message that a broker refused for its size would stop all that comes after it.
MOST_BYTES = 256 * 1024
# Only these parts of an alert can grow past the limit on a transaction's message.
_UNBOUNDED = ("evidence", "customers")
_DEAD_LETTERS = pa.schema(
    {"key": pa.binary(), "value": pa.large_binary(), "reason": pa.string()}
    | dict.fromkeys(("partition", "offset", "bytes"), pa.int64())
)


@dataclass(frozen=True)
class Parcel:
    """The batches of one Kafka transaction."""

    tables: dict[Kind, pa.Table]
    # For each alert that a message brought, the time of the first message of its batch.
    received_at: list[float]


def dead_letters(messages: Sequence[Message], faults: Sequence[tuple[int, str]]) -> pa.Table:
    def row(message: Message, reason: str) -> dict[str, object]:
        key, value = (each and each[:MOST_BYTES] for each in (message.key(), message.value()))
        place = {"partition": message.partition(), "offset": message.offset(), "bytes": len(message)}
        return {"key": key, "value": value, "reason": reason, **place}

    return pa.Table.from_pylist([row(messages[position], why) for position, why in faults], _DEAD_LETTERS)


class Letters:
    def __init__(self, settings: Settings, enrich: Callable[[pa.Table], pa.Table]) -> None:
        self._settings, self._enrich = settings, enrich
        self._con = duckdb.connect(config={"threads": 1, "temp_directory": ""})

    def post(self, producer: Producer, parcel: Parcel) -> None:
        settings = self._settings
        if alerts := parcel.tables.get(Kind.alerts):
            _post(producer, settings.alerts_topic, self._encoded(self._enrich(alerts.select(ALERTS.names))))
        if scores := parcel.tables.get(Kind.scores):
            messages = self._encoded(scores)
            _post(producer, settings.fraud_topic, messages.filter(scores["is_fraud"]))
            _post(producer, settings.scored_topic, messages)
        for letter in parcel.tables.get(Kind.dead_letters, _DEAD_LETTERS.empty_table()).to_pylist():
            told = {"topic": settings.topic} | {
                n: letter[n] for n in ("partition", "offset", "bytes", "reason")
            }
            headers = {f"fcg.{name}": str(value) for name, value in told.items()}
            producer.produce(
                settings.dead_letter_topic, letter["value"], letter["key"], headers=[*headers.items()]
            )

    def _encoded(self, rows: pa.Table) -> pa.Table:
        """A key and a value for each row, in the same order."""
        shown = {name: identifier(name) for name in rows.column_names if name != SEQUENCE}
        shown["ts"] = WRITTEN_TS
        shown |= {"evidence": "evidence::json"} if "evidence" in shown else {}
        for name in shown.keys() & _UNBOUNDED:
            shown[name] = f"if(strlen(to_json({shown[name]})) > {MOST_BYTES // 4}, null, {shown[name]})"
        members = ", ".join(f"{identifier(name)} := {value}" for name, value in shown.items())
        return (
            read_once(self._con, rows)
            .select(f"account_id, to_json(struct_pack({members}))::varchar")
            .to_arrow_table()
        )


def _post(producer: Producer, topic: str, messages: pa.Table) -> None:
    keys, values = (column.cast(pa.binary()).to_numpy().tolist() for column in messages.columns)
    produce = producer.produce
    for key, value in zip(keys, values, strict=True):
        produce(topic, value, key)
