"""What a model sees of a transaction and of those before it on its account, in training and in the stream."""

import re
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

FEATURES = (
    *("amount", "is_credit", "is_online", "is_cash", "is_transfer", "hour"),
    *("earlier", "earlier_10_minutes", "earlier_same_channel", "earlier_total", "earlier_least", "earlier_most"),
    *("seconds_since", "seconds_between", "amount_ratio", "km_from_last", "most_km", "most_kmh"),
)  # fmt: skip
READ = ["ts", "account_id", "amount", "lat", "lon", "channel"]
# Of an account's last SEARCHED arrivals, the last COUNTED within the look-back make its history.
COUNTED, SEARCHED = 8, 64
UNKNOWN = -1
EARTH_KM = 6371
IN_PERSON, ONLINE, CASH, TRANSFER = range(4)
# As the macro `is_online`, so that the rules and the model agree on whose place a payment has.
ONLINE_WORDS = re.compile("(?i)on[ _-]?line|internet|not[ _-]?present|[^a-z](e[ _-]?com|web|cnp)")
_CHANNELS = {"cash": CASH, "atm": CASH} | dict.fromkeys(["transfer", "wire", "ach", "sepa"], TRANSFER)

Matrix = NDArray[np.float32]
Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class _Payments:
    micros: NDArray[np.int64]
    accounts: NDArray[np.int32]
    signed: Floats
    channel: NDArray[np.int64]
    # In radians. NaN where it is not the cardholder's place.
    lat: Floats
    lon: Floats

    @classmethod
    def of(cls, table: pa.Table) -> "_Payments":
        names = pc.dictionary_encode(table["channel"].combine_chunks(), null_encoding="encode")
        kinds = [_channel(name or "") for name in names.dictionary.to_pylist()]
        channel = np.array(kinds, np.int64)[names.indices.to_numpy()]
        lat, lon = (np.radians(table[name].to_numpy()) for name in ("lat", "lon"))
        return cls(
            table["ts"].cast(pa.int64()).to_numpy(),
            pc.dictionary_encode(table["account_id"].combine_chunks()).indices.to_numpy(),
            table["amount"].cast(pa.float64()).to_numpy(),
            channel,
            np.where((channel == ONLINE) | np.isnan(lon), np.nan, lat),
            lon,
        )


def features(
    events: pa.Table, history: pa.Table | None, look_back: timedelta, is_kept: NDArray[np.bool_] | None = None
) -> Matrix:
    """A row of FEATURES for each event. Both tables are in the order of arrival.

    An event sees only what arrived before it, so where a batch ends changes nothing. One that is not
    `is_kept` will be in no later batch's history, so it is left out of this batch's too.
    """
    count = len(events)
    payments = _Payments.of(
        pa.concat_tables(each.select(READ) for each in (history, events) if each is not None)
    )
    first = len(payments.micros) - count
    counts = np.ones(first + count, bool)
    counts[first:] = True if is_kept is None else is_kept
    rows, others = _pairs(payments, first, counts, look_back // timedelta(microseconds=1))

    amounts, channel = np.abs(payments.signed), payments.channel[first:]
    amount, before, own = amounts[first:], amounts[others], rows + first
    seconds = np.abs(payments.micros[own] - payments.micros[others]) / 1e6
    earlier = np.bincount(rows, minlength=count)
    total = np.bincount(rows, before, count)
    km = _km(payments, own, others)
    placed = ~np.isnan(km)
    rows_placed, km, seconds_placed = rows[placed], km[placed], seconds[placed]
    is_last = seconds_placed == _least(rows_placed, seconds_placed, count)[rows_placed]
    some = np.maximum(earlier, 1)
    columns = {
        "amount": amount,
        # Many card feeds send purchases as positive amounts, so only the sign of the others is trusted.
        "is_credit": (payments.signed[first:] > 0) & (channel >= CASH),
        "is_online": channel == ONLINE,
        "is_cash": channel == CASH,
        "is_transfer": channel == TRANSFER,
        "hour": payments.micros[first:] // 3_600_000_000 % 24,
        "earlier": earlier,
        "earlier_10_minutes": np.bincount(rows, seconds <= 600, count),
        "earlier_same_channel": np.bincount(rows, payments.channel[others] == channel[rows], count),
        "earlier_total": total,
        "earlier_least": _least(rows, before, count),
        "earlier_most": _most(rows, before, count),
        "seconds_since": _least(rows, seconds, count),
        "seconds_between": _most(rows, seconds, count) / some,
        "amount_ratio": np.where(earlier, amount / np.maximum(total / some, 0.01), UNKNOWN),
        "km_from_last": _most(rows_placed[is_last], km[is_last], count),
        "most_km": _most(rows_placed, km, count),
        "most_kmh": _most(rows_placed, 3_600 * km / np.maximum(seconds_placed, 60), count),
    }
    return np.ascontiguousarray(np.array([columns[name] for name in FEATURES], np.float32).T)


def _channel(name: str) -> int:
    return ONLINE if ONLINE_WORDS.search(f"|{name}") else _CHANNELS.get(name.lower(), IN_PERSON)


def _pairs(payments: _Payments, first: int, counts: NDArray[np.bool_], reach: int) -> tuple[Rows, Rows]:
    """Each event from `first` on, numbered from 0, with each payment of its history."""
    # Unique keys allow the quick, unstable sort.
    order = np.sort(payments.accounts.astype(np.int64) << 32 | np.arange(len(counts))) & 0xFFFFFFFF
    candidates = np.append(order[counts[order]], 0)
    accounts, micros = payments.accounts[candidates], payments.micros[candidates]
    # A search that passes the first candidate meets this one, at -1.
    accounts[-1] = -1
    is_new = order >= first
    own, at = order[is_new], (np.cumsum(counts[order]) - counts[order] - 1)[is_new]
    found = np.zeros(len(own), np.int8)
    rows, others = [], []
    for _ in range(SEARCHED):
        goes_on = np.flatnonzero((accounts[at] == payments.accounts[own]) & (found < COUNTED))
        own, at, found = own[goes_on], at[goes_on], found[goes_on]
        is_near = np.abs(payments.micros[own] - micros[at]) <= reach
        rows.append(own[is_near] - first)
        others.append(candidates[at[is_near]])
        at, found = at - 1, found + is_near
        if not len(own):
            break
    return np.concatenate(rows), np.concatenate(others)


def _km(payments: _Payments, one: Rows, other: Rows) -> Floats:
    # Single precision is several times as quick, and the differences are taken before it.
    north, east = (
        np.sin((angle[one] - angle[other]) / 2, dtype=np.float32) for angle in (payments.lat, payments.lon)
    )
    shrink = np.cos(payments.lat, dtype=np.float32)
    chord = np.sqrt(north**2 + np.abs(shrink[one] * shrink[other]) * east**2)
    return np.asarray(2 * EARTH_KM * np.arcsin(np.minimum(chord, 1)), np.float64)


def _most(rows: Rows, values: Floats, count: int) -> Floats:
    most = np.full(count, UNKNOWN, np.float64)
    np.maximum.at(most, rows, values)
    return most


def _least(rows: Rows, values: Floats, count: int) -> Floats:
    least = np.full(count, np.inf)
    np.minimum.at(least, rows, values)
    return np.where(np.isinf(least), UNKNOWN, least)
