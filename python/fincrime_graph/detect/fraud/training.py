"""Trains a model on the first of labelled transactions, and measures it on the last."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fincrime_graph.detect.fraud import trees
from fincrime_graph.detect.fraud.features import FEATURES, Matrix, features
from fincrime_graph.detect.fraud.model import LOOK_BACK, Model
from fincrime_graph.errors import Refusal
from fincrime_graph.synthetic import Bank, card_stream

# The shares of the rows, in the order of time, after which fitting and the choice of a threshold end.
FITTED, TUNED = 0.6, 0.8
FEWEST_FRAUDS = 10
EVENTS, EVENTS_PER_CUSTOMER = 1_000_000, 50
SYNTHETIC = "synthetic-cards"

Mask = NDArray[np.bool_]
Values = NDArray[np.floating]


@dataclass(frozen=True)
class Result:
    """How one way of scoring did on one set of held-out transactions."""

    held_out: str
    method: str
    transactions: int
    frauds: int
    precision: float
    recall: float
    average_precision: float


@dataclass(frozen=True)
class Trained:
    content: bytes
    model: Model
    results: list[Result]
    # On all held-out transactions, if their labels name kinds.
    recall_by_kind: dict[str, float]


@dataclass(frozen=True)
class _Sample:
    features: Matrix
    is_fraud: Mask
    kinds: NDArray[np.object_]

    @classmethod
    def of(cls, events: pa.Table, look_back: timedelta) -> "_Sample":
        kinds = (
            events["fraud_kind"]
            if "fraud_kind" in events.column_names
            else pa.chunked_array([pa.nulls(len(events))])
        )
        return cls(features(events, None, look_back), events["is_fraud"].to_numpy(), kinds.to_numpy())

    def part(self, start: float, end: float) -> "_Sample":
        rows = slice(int(start * len(self.is_fraud)), int(end * len(self.is_fraud)))
        return _Sample(self.features[rows], self.is_fraud[rows], self.kinds[rows])

    def column(self, name: str) -> Matrix:
        return self.features[:, FEATURES.index(name)]


def train_synthetic(events: int = EVENTS, seed: int = 0, look_back: timedelta = LOOK_BACK) -> Trained:
    def stream(seed: int, count: int) -> pa.Table:
        return card_stream(Bank(max(10, count // EVENTS_PER_CUSTOMER), seed).cards(), count, seed)

    others = {f"seed {other}": stream(other, events // 4) for other in (seed + 1, seed + 2)}
    return train(stream(seed, events), SYNTHETIC, look_back, others)


def train(events: pa.Table, name: str, look_back: timedelta, others: Mapping[str, pa.Table]) -> Trained:
    """`events` are in the order of time and have `is_fraud`. `others` are only measured on."""
    whole = _Sample.of(events, look_back)
    fitting, tuning, later = whole.part(0, FITTED), whole.part(FITTED, TUNED), whole.part(TUNED, 1)
    for part, sample in (("first 60%", fitting), ("next 20%", tuning), ("last 20%", later)):
        if min(frauds := sample.is_fraud.sum(), len(sample.is_fraud) - frauds) < FEWEST_FRAUDS:
            raise Refusal(
                f"The {part} of the transactions have {frauds:,} frauds among {len(sample.is_fraud):,}. Training "
                f"needs {FEWEST_FRAUDS} frauds and {FEWEST_FRAUDS} others in each part. Give more transactions."
            )
    booster = trees.fit(fitting.features, fitting.is_fraud)
    threshold = best_threshold(np.asarray(booster.predict(tuning.features, num_threads=1)), tuning.is_fraud)
    notes = {
        "name": name,
        "threshold": f"{threshold:.4f}",
        "look_back_seconds": f"{look_back.total_seconds():.0f}",
    }
    content = trees.as_onnx(booster, notes)
    model = Model(content, name)

    baselines = {
        column: best_threshold(tuning.column(column), tuning.is_fraud)
        for column in ("amount", "earlier_10_minutes")
    }
    samples = {"later time": later} | {label: _Sample.of(table, look_back) for label, table in others.items()}
    results, caught = [], []
    for label, sample in samples.items():
        scores = model.predict(sample.features)
        results.append(measure(label, "model", scores, model.threshold, sample.is_fraud))
        for column, limit in baselines.items():
            results.append(
                measure(label, f"{column} > {limit:.1f}", sample.column(column), limit, sample.is_fraud)
            )
        caught.append(scores[sample.is_fraud] > model.threshold)
    kinds, is_caught = (
        np.concatenate([each.kinds[each.is_fraud] for each in samples.values()]),
        np.concatenate(caught),
    )
    by_kind = {kind: float(is_caught[kinds == kind].mean()) for kind in sorted(filter(None, set(kinds)))}
    return Trained(content, model, results, by_kind)


def best_threshold(scores: Values, is_fraud: Mask) -> float:
    """The one with the highest F1, halfway between the last score that it flags and the next."""
    distinct, precision, recall = _curve(scores, is_fraud)
    best = int(np.argmax(precision * recall / np.maximum(precision + recall, 1e-12)))
    return float(distinct[best] + np.append(distinct, 0)[best + 1]) / 2


def measure(held_out: str, method: str, scores: Values, threshold: float, is_fraud: Mask) -> Result:
    _, precision, recall = _curve(scores, is_fraud)
    is_flagged, frauds = scores > threshold, int(is_fraud.sum())
    hits, area = int((is_flagged & is_fraud).sum()), float(precision @ np.diff(recall, prepend=0))
    return Result(
        held_out,
        method,
        len(scores),
        frauds,
        hits / max(int(is_flagged.sum()), 1),
        hits / max(frauds, 1),
        area,
    )


def _curve(scores: Values, is_fraud: Mask) -> tuple[Values, Values, Values]:
    """Each distinct score from the highest down, with the precision and recall of flagging down to it."""
    distinct, ranks = np.unique(-scores, return_inverse=True)
    hits = np.bincount(ranks, is_fraud).cumsum()
    return -distinct, hits / np.bincount(ranks).cumsum(), hits / max(hits[-1], 1)
