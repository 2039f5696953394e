"""A seeded stream of card payments, each labelled honest or as a kind of fraud.

Payments come in episodes: a walk round the shops, an evening online, a thief's spree. Every kind of
fraud has an honest kind of episode that looks much like it.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fincrime_graph.synthetic.activity import HOURS, SHARES, money
from fincrime_graph.synthetic.books import ACCOUNTS, DAY, account_ids, currencies
from fincrime_graph.synthetic.dice import Dice, Floats, Ints
from fincrime_graph.synthetic.places import Homes
from fincrime_graph.synthetic.population import Population
from fincrime_graph.synthetic.text import digits, join, pick

PER_CARD_AND_DAY = 3
KM_PER_DEGREE = 111.2
CHANNELS: list[str | None] = ["card", "online", "cash", "transfer"]
SHOP, ONLINE, CASH, TRANSFER = range(4)


class Kind(NamedTuple):
    """A kind of episode. Each figure is a typical one, around which episodes and payments scatter."""

    name: str
    weight: float
    channel: int
    payments: float
    minutes_apart: float
    amount: float
    # By how much each amount exceeds the one before.
    growth: float = 1
    km_from_home: float = 0
    km_apart: float = 0
    # The share that happen while another episode of the same card is going on.
    alongside: float = 0


HONEST = (
    Kind("errands", 430, SHOP, 1.6, 16, 16, 1, 3, 0.12),
    Kind("day out", 25, SHOP, 3, 25, 35, 1, 40, 0.5),
    Kind("night out", 14, SHOP, 3.5, 18, 14, 1, 4, 0.1),
    Kind("big purchase", 12, SHOP, 1.2, 20, 260, 1, 8, 0.3),
    Kind("second holder", 8, SHOP, 1.3, 16, 18, 1, 6, 0.12, 1),
    Kind("online", 270, ONLINE, 1.2, 14, 26),
    Kind("games", 7, ONLINE, 3, 7, 3),
    Kind("holiday booking", 8, ONLINE, 1.5, 18, 280, 0.7),
    Kind("cash", 70, CASH, 1.05, 2, 50, 1, 3),
    Kind("bills", 70, TRANSFER, 1.3, 4, 120),
    Kind("income", 40, TRANSFER, 1, 1, 600),
)
FRAUD = (
    Kind("cloned card", 0.7, SHOP, 3.5, 7, 150, 1, 700, 1.2, 0.3),
    Kind("stolen card", 0.6, SHOP, 5.5, 4, 48, 1, 5, 0.4, 0.3),
    Kind("card testing", 0.7, ONLINE, 5, 1.2, 1.2, 3),
    Kind("account takeover", 0.6, ONLINE, 3, 4, 330, 1.1),
    Kind("cash-out", 0.4, CASH, 3.5, 1.5, 280, 1, 300, 0.2, 0.2),
    Kind("scam transfer", 0.25, TRANSFER, 2.2, 8, 1_100),
    Kind("quiet misuse", 1.2, ONLINE, 1.2, 14, 40),
)
KINDS = HONEST + FRAUD
LONGEST_EPISODE = 12


def cardholders(population: Population, holders: Ints) -> pa.Table:
    """The current accounts of these records, with their currencies and home towns."""
    lat, lon = Homes(population, holders, np.zeros_like(holders)).coordinates()
    accounts = holders * ACCOUNTS
    ids, currency = account_ids(population, accounts), currencies(population, accounts)
    return pa.table({"account_id": ids, "currency": currency, "lat": lat, "lon": lon})


def card_stream(
    cards: pa.Table,
    events: int,
    seed: int = 0,
    start: datetime = datetime(2024, 1, 1),
    days: float | None = None,
) -> pa.Table:
    """So many transactions of `Bank.cards()`, in the order of time, with `is_fraud` and `fraud_kind`.

    They cover `days`: by default, as long as the cards take at three payments a day.
    """
    days = days or events / len(cards) / PER_CARD_AND_DAY
    # Every episode has a payment, and on average more than 1.4.
    episodes = _Episodes(cards, seed, min(events, int(events / 1.4) + 2_000), days)
    sizes = episodes.sizes()
    of = np.repeat(np.arange(len(sizes)), sizes)[:events]
    step = np.arange(events) - (sizes.cumsum() - sizes)[of]
    dice, kind, card = Dice(seed, np.arange(events)), episodes.kind[of], episodes.card[of]
    channel = _of(kind, "channel").astype(np.int64)

    def walk(steps: Floats) -> Floats:
        """Each episode's steps so far."""
        total = steps.cumsum()
        return np.asarray(total - total[np.arange(events) - step])

    pace = (60 * episodes.typical("minutes_apart", 0.5))[of]
    seconds = episodes.seconds[of] + walk(5 + pace * _scatter(dice, "pause", 0.6))
    amount = (
        episodes.amounts()[of] * _scatter(dice, "amount", 0.55) * _of(kind, "growth") ** np.minimum(step, 5)
    )
    cents = np.clip(amount * 100, 30, 2_000_000).astype(np.int64)
    cents = np.where(channel == CASH, np.minimum(cents // 1_000 + 1, 50) * 1_000, cents)
    is_income = kind == [each.name for each in KINDS].index("income")
    is_refund = (kind < len(HONEST)) & (channel <= ONLINE) & dice.chance("refund", 0.01)

    lat, lon = episodes.places()
    stride = _of(kind, "km_apart") / KM_PER_DEGREE
    lat, lon = lat[of] + walk(stride * _normal(dice, "north")), lon[of] + walk(stride * _normal(dice, "east"))
    # Online, and at a few tills, the place is that of the merchant's head office.
    at_office = (channel == ONLINE) | ((channel == SHOP) & dice.chance("head office", 0.002))
    merchant = Dice(seed, dice.zipf("merchant", 500, 3))
    lat = np.where(at_office, 35 + 20 * merchant.uniform("lat"), lat)
    lon = np.where(at_office, -100 + 110 * merchant.uniform("lon"), lon)
    nowhere = (channel == TRANSFER) | dice.chance("no place", np.where(channel == ONLINE, 0.6, 0.02))

    table = pa.table(
        {
            "ts": np.datetime64(start, "us") + (seconds * 1_000).astype(np.int64) * 1_000,
            "account_id": cards["account_id"].take(card),
            "transaction_id": join(f"S{seed}-", digits(dice.scrambled("id", 33), 10)),
            "amount": money(np.where(is_income | is_refund, cents, -cents)).cast(pa.decimal128(18, 4)),
            "lat": pa.array(lat.clip(-89, 89).round(5), mask=nowhere),
            "lon": pa.array(((lon + 180) % 360 - 180).round(5), mask=nowhere),
            "currency": cards["currency"].take(card),
            "channel": pick(CHANNELS, channel),
            "is_fraud": kind >= len(HONEST),
            "fraud_kind": pick([None] * len(HONEST) + [each.name for each in FRAUD], kind),
        }
    )
    return table.take(np.argsort(seconds))


@dataclass
class _Episodes:
    cards: pa.Table
    seed: int
    count: int
    days: float

    def __post_init__(self) -> None:
        self.dice = dice = Dice(self.seed, -1 - np.arange(self.count))
        self.kind = dice.weighted("kind", [kind.weight for kind in KINDS])
        self.is_honest = self.kind < len(HONEST)
        # Some cards are much busier than others.
        self.card = (dice.uniform("card") ** 1.25 * len(self.cards)).astype(np.int64)
        whole, part = divmod(self.days, 1)
        share, day = np.modf(dice.uniform("start") * (whole + np.interp(part * 24, HOURS, SHARES)))
        self.seconds = day * DAY + np.interp(share, SHARES, HOURS) * 3_600

        joins = np.flatnonzero(dice.chance("alongside", _of(self.kind, "alongside"))[1:]) + 1
        self.card[joins] = self.card[joins - 1]
        self.seconds[joins] = self.seconds[joins - 1] + 2_400 * dice.uniform("delay")[joins]

    def typical(self, figure: str, spread: float) -> Floats:
        return _of(self.kind, figure) * _scatter(self.dice, figure, spread)

    def sizes(self) -> Ints:
        more = _of(self.kind, "payments") - 1
        geometric = np.log1p(-self.dice.uniform("payments")) / np.log(np.maximum(more / (more + 1), 1e-12))
        return np.minimum(1 + geometric.astype(np.int64), LONGEST_EPISODE)

    def amounts(self) -> Floats:
        wealth = _scatter(Dice(self.seed, self.card), "wealth", 0.45)
        return self.typical("amount", 0.5) * np.where(self.is_honest, wealth, 1)

    def places(self) -> tuple[Floats, Floats]:
        """On about one day in thirty, a card's holder is far from home."""
        trip = Dice(self.seed, self.card * 65_536 + (self.seconds // DAY).astype(np.int64))
        away = 600 * trip.chance("trip", 0.03)
        km, bearing = self.typical("km_from_home", 0.9), 2 * np.pi * self.dice.uniform("bearing")
        north = km * np.cos(bearing) + away * _normal(trip, "north")
        east = km * np.sin(bearing) + away * _normal(trip, "east")
        lat, lon = (self.cards[name].to_numpy()[self.card] for name in ("lat", "lon"))
        return lat + north / KM_PER_DEGREE, lon + east / KM_PER_DEGREE / np.cos(np.radians(lat))


def _of(kind: Ints, figure: str) -> Floats:
    return np.array([getattr(each, figure) for each in KINDS], np.float64)[kind]


def _normal(dice: Dice, name: str) -> Floats:
    """Nearly: the logistic distribution, with a variance of 1."""
    share = dice.uniform(name).clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(share / (1 - share)) * 0.5513)


def _scatter(dice: Dice, name: str, spread: float) -> Floats:
    return np.exp(spread * _normal(dice, name))
