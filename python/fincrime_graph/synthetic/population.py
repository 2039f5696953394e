"""Who exists on which day.

A record is one integer: (group * 8 + member) * 8 + copy, and `record // 8` is its party. A group is a
household or a group of firms. Everything else is drawn from these numbers.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np

from fincrime_graph.synthetic.dice import Dice, Ints, Mask
from fincrime_graph.synthetic.text import Text, digits, join

PARTY, GROUP = 8, 64  # the distance between the records of neighbouring parties, and groups
HEAD, SPOUSE, CHILD, SECOND_CHILD, THIRD_CHILD = range(5)
OWNER, DIRECTOR = 3, 4  # in a group of firms, members 0 to 2 are the firms
FIRM_EVERY = 16
OUTSIDE = 2**32  # groups from here up never bank here
OUTSIDE_COPY = 5  # copies from here up are how others write a party

_HOUSEHOLD = [1, 0.42, 0.2, 0.1, 0.03]  # the chance of each member
_FIRMS = [1, 0.3, 0.12, 0.7, 0.4]
_RECORDS = [0.902, 0.068, 0.019, 0.008, 0.003]  # the share of parties with 1 to 5 records

# The shares of a day's change.
ARRIVALS, LATE_COPIES, MOVES, NEW_PHONES, MARRIAGES, REMOVALS = 0.22, 0.08, 0.35, 0.15, 0.1, 0.15


def member(records: Ints) -> Ints:
    return records // PARTY % 8


def in_firm_group(records: Ints) -> Mask:
    return np.equal(records // GROUP % FIRM_EVERY, FIRM_EVERY - 1)


def is_firm(records: Ints) -> Mask:
    return in_firm_group(records) & (member(records) < OWNER)


def is_customer(records: Ints) -> Mask:
    return ~in_firm_group(records) | is_firm(records)


def outsiders(numbers: Ints, firm: Mask) -> Ints:
    """The first record of a person or firm that is unknown to the bank, one for each number."""
    return (OUTSIDE + numbers * FIRM_EVERY + firm * (FIRM_EVERY - 1)) * GROUP


@dataclass(frozen=True)
class Population:
    size: int
    seed: int
    change: float
    start: date

    def dice(self, ids: Ints) -> Dice:
        return Dice(self.seed, ids)

    def customer_ids(self, records: Ints) -> Text:
        return join("C", digits(self._numbers(records), 10))

    def records(self, day: int) -> Ints:
        """The records on the bank's books that day, in the order of their ids."""
        records = self._stream(self.size + int(self.size * self.change * ARRIVALS * day))
        records = np.concatenate([records, self._late_copies(records[: self.size], day)])
        dice = self.dice(records)
        removed = 1 + np.floor(-np.log1p(-dice.uniform("removed")) / max(self.change * REMOVALS, 1e-12))
        returned = np.where(dice.chance("returns", 0.3), removed + 1 + dice.below("away", 5), np.inf)
        records = records[(day < removed) | (day >= returned)]
        return records[np.argsort(self._numbers(records))]

    def exists(self, first_records: Ints) -> Mask:
        """Whether the group has this member."""
        chance = np.array([_HOUSEHOLD, _FIRMS])[1 * in_firm_group(first_records), member(first_records)]
        return self.dice(first_records).chance("exists", chance)

    def _numbers(self, records: Ints) -> Ints:
        return self.dice(records).scrambled("customer id", 33)

    def _copies(self, first_records: Ints) -> Ints:
        return 1 + self.dice(first_records).weighted("copies", _RECORDS)

    def _stream(self, count: int) -> Ints:
        """The first `count` records ever opened."""
        batches: list[Ints] = []
        group = 0
        while sum(map(len, batches)) < count:
            groups = np.arange(group, group := group + min(count, 100_000))
            slots = (groups[:, None] * GROUP + np.arange(len(_HOUSEHOLD)) * PARTY).ravel()
            firsts = slots[self.exists(slots)]
            copies = self._copies(firsts)
            batches.append(np.repeat(firsts - np.cumsum(copies) + copies, copies) + np.arange(copies.sum()))
        return np.concatenate(batches)[:count]

    def _late_copies(self, founding: Ints, day: int) -> Ints:
        """Records opened since day 0 for parties that the bank already knew."""
        # The last party's own copies may be still to come.
        firsts = founding[(founding % PARTY == 0) & (founding // PARTY < founding[-1] // PARTY)]
        copies = self._copies(firsts)
        back = self.dice(firsts).chance("late copy", self.change * LATE_COPIES * day)
        return np.compress(back & (copies < len(_RECORDS)), firsts + copies)
