"""Where groups live. Cities, streets and blocks of flats grow in number with the bank."""

from dataclasses import dataclass

import numpy as np

from fincrime_graph.synthetic.dice import Floats, Ints, Mask
from fincrime_graph.synthetic.population import GROUP, Population, in_firm_group
from fincrime_graph.synthetic.text import Text, digits, join, letter, pick, when
from fincrime_graph.synthetic.words import places, words


def in_us(population: Population, records: Ints) -> Mask:
    return population.dice(records // GROUP).chance("country", 0.3)


def countries(population: Population, records: Ints) -> Text:
    return pick(["GB", "US"], in_us(population, records))


@dataclass
class Homes:
    """The address of each record's group after so many moves; -1 is its address before the bank's day 0."""

    population: Population
    records: Ints
    moves: Ints

    def __post_init__(self) -> None:
        size, dice = self.population.size, self.population.dice
        self._us = in_us(self.population, self.records)
        dwelling = self.records // GROUP * 4096 + self.moves + 1
        self._dwelling = dice(dwelling)
        at_agent = in_firm_group(self.records) & self._dwelling.chance("at agent", 0.3)
        self._in_block = ~at_agent & self._dwelling.chance("in block", 0.18)
        agent = -1 - 2 * self._dwelling.zipf("agent", 1 + size // 20_000, 1)
        block = -2 - 2 * self._dwelling.zipf("block", 2 + size // 250, 1 + size / 2_000)
        self._building = dice(np.select([at_agent, self._in_block], [agent, block], dwelling))
        self._street = dice(self._building.below("street", 40 + size // 12) * 2 + self._us)
        self._cities = min(4 + int(size**0.5 / 2), len(places("city")) // 2)
        self._rank = self._street.zipf("city", self._cities, 2)
        self._city = self._rank * 2 + self._us

    def street(self, short: Mask, flat_style: Ints) -> Text:
        """The first line. `flat_style` is 0 for 'Flat 3, …', 1 for '… Apt 3', 2 to leave the flat out."""
        kind = self._street.zipf("type", len(words("street_types")), 2)
        line = join(
            digits(1 + self._building.zipf("number", 400, 40)),
            self._street.word("street name", places("street"), 15),
            when(short, words("street_types", 1).take(kind), words("street_types").take(kind)),
            separator=" ",
        )
        flat = digits(1 + self._dwelling.below("flat", 150))
        return join(
            when(self._in_block & (flat_style == 0), join("Flat ", flat, ", ")),
            line,
            when(self._in_block & (flat_style == 1), join(" Apt ", flat)),
        )

    def city(self) -> Text:
        return places("city").take(self._city)

    def postcode(self) -> Text:
        city, street = self.population.dice(self._city), self._street
        district = street.below("district", 1 + np.minimum(self._cities // (self._rank + 2), 98))
        british = join(
            *(letter(city, "area"), letter(city, "subarea"), digits(district + 1), " "),
            *(digits(street.below("sector", 10)), letter(street, "unit"), letter(street, "subunit")),
        )
        return when(self._us, digits(1_000 + city.below("zip", 98_000) + district, 5), british)

    def coordinates(self) -> tuple[Floats, Floats]:
        city = self.population.dice(self._city)
        north, east = city.uniform("lat"), city.uniform("lon")
        return (
            np.where(self._us, 33 + 10 * north, 51 + 3 * north),
            np.where(self._us, -115 + 33 * east, -2.8 + 2.6 * east),
        )
