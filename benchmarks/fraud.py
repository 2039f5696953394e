"""What decoding and scoring cost an event, and whether training gives the shipped model again."""

import time
from collections.abc import Callable
from functools import partial

import msgspec
import pyarrow.compute as pc

from benchmarks.measure import print_markdown
from fincrime_graph.synthetic import Bank, card_stream

SIZES = (500, 5_000, 50_000)
BAD = (
    None,
    b'{"ts": "2024-',
    b"\xff",
    b'{"ts": "2024-02-30T10:00:00Z", "amount": "lots", "lat": 91}',
    b"[1]",
)


def run() -> None:
    # These need the `stream` extra, which the other benchmarks do not.
    from fincrime_graph.detect.fraud import open_scorer
    from fincrime_graph.detect.fraud.model import SHIPPED
    from fincrime_graph.detect.fraud.training import train_synthetic
    from fincrime_graph.detect.stream.messages import Decoder
    from fincrime_graph.detect.stream.settings import Settings

    started = time.process_time()
    stream = card_stream(Bank(100_000).cards(), 2_000_000, days=1).drop_columns(["is_fraud", "fraud_kind"])
    print(f"Generated {len(stream):,} events in {time.process_time() - started:.1f} CPU s.\n")
    decoder, scorer, encode = (
        Decoder(),
        open_scorer(Settings()),
        msgspec.json.Encoder(decimal_format="number").encode,
    )
    rows = []
    for size in SIZES:
        batch, before = stream.slice(1_000_000, size), stream[:1_000_000]
        is_recent = pc.field("ts") >= batch["ts"][0].as_py() - scorer.look_back
        history = before.filter(is_recent & pc.field("account_id").isin(pc.unique(batch["account_id"])))
        good = [encode(row) for row in batch.to_pylist()]
        mixed = [value if at % 100 else BAD[at // 100 % len(BAD)] for at, value in enumerate(good)]
        steps: dict[str, Callable[[], object]] = {
            "decode, µs": partial(decoder.decode, good),
            "decode with 1% bad, µs": partial(decoder.decode, mixed),
            "score, µs": partial(scorer.score, batch, history),
        }
        costs = {name: f"{_least(step) / size * 1e6:.1f}" for name, step in steps.items()}
        rows.append({"batch": f"{size:,}", "history": f"{len(history):,}", **costs})
    print_markdown(rows)

    started, trained = time.process_time(), train_synthetic()
    verdict = "is" if trained.content == SHIPPED.read_bytes() else "is not"
    print(f"Trained in {time.process_time() - started:.0f} CPU s. The file {verdict} the shipped one.\n")
    print_markdown(
        [{k: round(v, 3) if isinstance(v, float) else v for k, v in vars(r).items()} for r in trained.results]
    )
    print_markdown(
        [{"synthetic kind": kind, "recall": f"{v:.2f}"} for kind, v in trained.recall_by_kind.items()]
    )


def _least(step: Callable[[], object]) -> float:
    """The CPU seconds of the quickest of seven runs."""
    times = []
    for _ in range(7):
        started = time.process_time()
        step()
        times.append(time.process_time() - started)
    return min(times)
