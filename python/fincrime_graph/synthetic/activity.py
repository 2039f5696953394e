"""What happens on the accounts: transactions, their counterparties, events and cases."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.synthetic.books import (
    ACCOUNTS,
    DAY,
    INSTITUTIONS,
    SAVINGS,
    account_ids,
    currencies,
    institution_ids,
    is_open,
)
from fincrime_graph.synthetic.dice import Ints
from fincrime_graph.synthetic.places import Homes, countries
from fincrime_graph.synthetic.population import OUTSIDE_COPY, PARTY, Population, is_firm, outsiders
from fincrime_graph.synthetic.records import Records
from fincrime_graph.synthetic.text import dates, digits, join, pick, times, when

HISTORY_DAYS = 30
CARD, CASH, PAYMENT, TRANSFER = range(4)
_PER_DAY = 2**32  # keeps the rows of different days apart
# The share of a day's rows that has happened by each of these hours.
SHARES, HOURS = [0, 0.04, 0.45, 0.92, 1], [0, 7, 13, 20, 24]


def counterparty_count(population: Population) -> int:
    return 2 * (10 + population.size // 20)


def counterparties(population: Population, rows: Ints, founding: Ints) -> pa.Table:
    """Rows 2n and 2n + 1 are two spellings of one party, on one outside account or on two."""
    payee, dice = population.dice(rows // 2), population.dice(rows)
    # The busiest payees are firms.
    firm = payee.chance("payee is firm", np.where(rows < counterparty_count(population) // 20, 1, 0.4))
    customer = founding[payee.below("which customer", len(founding))] // PARTY * PARTY
    is_known = ~firm & payee.chance("payee is customer", 0.25)
    records = np.where(is_known, customer, outsiders(rows // 2 * 2, firm)) + OUTSIDE_COPY + 1 + rows % 2
    written = Records(population, records)
    account = population.dice(rows - rows % 2 * payee.chance("one account", 0.4))
    number = join("X", digits(account.scrambled("outside account", 33), 10))
    return pa.table(
        {
            "counterparty_account_id": when(dice.chance("no account", 0.05), None, number),
            "counterparty_name": written.names()[0],
            "counterparty_address": when(dice.chance("payee address", 0.8), written.address_line()),
            "counterparty_country": countries(population, records),
            "counterparty_institution_id": institution_ids(1 + account.zipf("bank", INSTITUTIONS - 1, 3)),
            "party_id": records // PARTY,
        }
    )


@dataclass(frozen=True)
class Activity:
    """One day's file of new rows. `holders` are the records that have accounts that day."""

    population: Population
    day: int
    holders: Ints

    def _seconds(self, rows: Ints, count: int) -> Ints:
        """Times in the order of the rows, mostly by daylight. After day 0, a few are from earlier days."""
        dice, span = self.population.dice(self.day * _PER_DAY + rows), 1 if self.day else HISTORY_DAYS
        share, days = np.modf((rows + dice.uniform("time")) / count * span)
        late = (self.day > 0) * dice.chance("late", 0.02) * (1 + dice.below("days late", 5))
        return ((self.day + 1 - span + days - late) * DAY + np.interp(share, SHARES, HOURS) * 3600).astype(
            np.int64
        )

    def transactions(self, rows: Ints, count: int, payees: pa.Table) -> pa.Table:
        population, draw, first = self.population, self.population.dice, self.day * _PER_DAY
        # A transfer inside the bank is an even row and the next, drawn with the same dice.
        inside = draw(first + rows // 2).chance("inside", 0.14) & (rows | 1 < count)
        credit_side = inside & (rows % 2 == 1)
        dice = draw(first + rows - credit_side)
        kind = np.where(inside, TRANSFER, dice.weighted("kind", [56, 8, 36]))
        seconds = self._seconds(rows - credit_side, count)

        position = (dice.uniform("holder") ** 1.4 * len(self.holders)).astype(np.int64)
        holder = self.holders[position]
        habit = draw(holder * 8 + dice.zipf("habit", 8, 1))
        payer, savings = holder * ACCOUNTS, holder * ACCOUNTS + SAVINGS
        friend = self.holders[
            (position + 1 + habit.below("friend", len(self.holders) - 1)) % len(self.holders)
        ]
        payee = np.where(is_open(population, savings) & dice.chance("saves", 0.6), savings, friend * ACCOUNTS)
        account = np.where(credit_side, payee, payer)
        unknown = ~inside & (rows % 100_000 // 4 == 25) & (rows % 2 == 0)
        account = np.where(unknown, holder * ACCOUNTS + ACCOUNTS - 1, account)

        spread = dice.uniform("size") + dice.uniform("more size") + habit.uniform("usual size") - 1.5
        cents = np.array([2_200, 6_000, 18_000, 12_000])[kind] * np.exp(2.4 * spread)
        cents = (cents * np.where(is_firm(holder) & (kind >= PAYMENT), 15, 1)).astype(np.int64)
        cents = np.where(kind == CASH, (cents // 1_000 + 1) * 1_000, cents)
        incoming = np.where(
            kind == PAYMENT, habit.chance("pays in", 0.45), (kind == CASH) & dice.chance("deposit", 0.25)
        )

        lat, lon = Homes(population, holder, np.zeros_like(holder)).coordinates()
        # A trip takes a card abroad for a whole day; a copied card is used there once.
        trip = draw(holder * 4096 + seconds // DAY)
        abroad = (kind == CARD) & (trip.chance("trip", 0.02) | dice.chance("copied card", 0.0005))
        lat = np.where(abroad, 45 + 5 * trip.uniform("lat"), lat) + 0.06 * (dice.uniform("lat") - 0.5)
        lon = np.where(abroad, 1 + 12 * trip.uniform("lon"), lon) + 0.06 * (dice.uniform("lon") - 0.5)

        row = habit.zipf("payee", len(payees) // 2, 5) * 2 + habit.chance("second spelling", 0.25)
        outside = payees.drop_columns("party_id").take(pa.array(row, mask=kind != PAYMENT))
        other = {name: outside[name].combine_chunks() for name in outside.column_names}
        other["counterparty_account_id"] = pc.replace_with_mask(
            other["counterparty_account_id"],
            inside,
            account_ids(population, np.where(credit_side, payer, payee)[inside]),
        )
        numbers = rows - (credit_side & dice.chance("one id", 0.5))
        return pa.table(
            {
                "transaction_id": join(
                    f"T{self.day}-", digits(draw(numbers).scrambled(f"id {self.day}", 32), 10)
                ),
                "ts": times(population.start, seconds),
                "account_id": account_ids(population, account),
                "amount": money(np.where(incoming | credit_side, cents, -cents)),
                "currency": when(abroad, "EUR", currencies(population, payer)),
                "channel": pick(["card", "cash", "transfer", "transfer"], kind),
                **other,
                "lat": pa.array(lat.round(4), mask=kind != CARD),
                "lon": pa.array(lon.round(4), mask=kind != CARD),
            }
        )

    def _case_count(self) -> int:
        return (2 + self.population.size // 500) * (HISTORY_DAYS + self.day) // HISTORY_DAYS

    def cases(self) -> pa.Table:
        numbers, founding = np.arange(self._case_count()), 2 + self.population.size // 500
        dice = self.population.dice(numbers)
        opened = -(-(numbers + 1) * HISTORY_DAYS // founding) - HISTORY_DAYS
        return pa.table(
            {
                "case_id": join("K", digits(numbers, 7)),
                "status": pick(["open", "closed"], opened + 3 + dice.below("days open", 60) <= self.day),
                "opened_on": dates(self.population.start, opened),
                "jurisdiction": dice.choose("case country", {"GB": 7, "US": 3}),
                "business_domains": dice.choose("case domain", {"R": 6, "C": 3, "RP": 1}),
            }
        )

    def events(self) -> pa.Table:
        count = 2 + self.population.size // (20 * HISTORY_DAYS if self.day else 20)
        rows = np.arange(count)
        dice = self.population.dice(self.day * _PER_DAY + rows)
        holder = self.holders[dice.below("event holder", len(self.holders))]
        case = join("K", digits(dice.below("case", self._case_count()), 7))
        kinds: dict[str | None, float] = {
            "monitoring_alert": 5,
            "kyc_review": 3,
            "fraud_report": 1,
            "screening_alert": 1,
        }
        return pa.table(
            {
                "event_id": join(f"E{self.day}-", digits(rows, 7)),
                "ts": times(self.population.start, self._seconds(rows, count)),
                "event_type": dice.choose("event type", kinds),
                "customer_id": self.population.customer_ids(holder),
                "account_id": when(
                    dice.chance("on account", 0.6), account_ids(self.population, holder * ACCOUNTS)
                ),
                "case_id": when(dice.chance("in case", 0.4), case),
                "score": (dice.uniform("score") ** 2).round(2),
            }
        )


def money(cents: Ints) -> pa.Array:
    return pa.array(cents).cast(pa.decimal128(19, 0)).view(pa.decimal128(19, 2)).cast(pa.decimal128(18, 2))
