"""A bank's card stream as Kafka messages, with the flaws that real ones have."""

import json
import random
from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.synthetic.cards import PER_CARD_AND_DAY, card_stream

# Each is one in so many messages.
TWICE, LATE, BAD = 250, 400, 300
_FLAWS: tuple[dict[str, Any], ...] = (
    {"amount": "twelve"},
    {"lat": 123.4},
    {"ts": "today"},
    {"account_id": None},
)


def messages(cards: pa.Table, after: date) -> Iterator[tuple[str, str]]:
    """Keys and values, a day after another, until the days reach today."""
    for offset in range(1, (datetime.now(UTC).date() - after).days):
        start = datetime.combine(after + timedelta(offset), time())
        events = card_stream(cards, len(cards) * PER_CARD_AND_DAY, offset, start, days=1)
        # What spills over midnight would make the next day's first events late.
        events = events.filter(pc.field("ts") < start + timedelta(1)).drop_columns(["is_fraud", "fraud_kind"])
        for number, event in enumerate(events.to_pylist(), 1):
            key, value = event["account_id"], _written(event)
            yield key, value
            if number % TWICE == 0:
                yield key, value
            other = event | {"transaction_id": f"{event['transaction_id']}-2"}
            if number % LATE == 0:
                yield key, _written(other | {"ts": event["ts"] - timedelta(1)})
            elif number % BAD == 0:
                flawed = (_written(other | flaw) for flaw in _FLAWS)
                yield key, random.Random(number + offset).choice([value[:40], *flawed])


def _written(event: dict[str, Any]) -> str:
    return json.dumps(event, default=str)
