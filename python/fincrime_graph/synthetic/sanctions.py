"""An invented sanctions list in the layout of OFAC's files, with entries planted to be the bank's parties."""

import csv
from collections.abc import Iterator
from datetime import date
from io import StringIO

import numpy as np

from fincrime_graph.synthetic.dice import Ints
from fincrime_graph.synthetic.population import (
    GROUP,
    HEAD,
    OWNER,
    PARTY,
    Population,
    in_firm_group,
    member,
    outsiders,
)
from fincrime_graph.synthetic.records import Records

# Far above the numbers of real entries.
FIRST_ENTRY = 900_001
OWNERS, STRANGERS = 2, 3
_EMPTY = "-0- "


def files(population: Population, founding: Ints) -> Iterator[tuple[str, bytes]]:
    """It names the owners of the longest chains of firms, one retail customer, and strangers."""
    firsts = founding[founding % PARTY == 0]
    owners = firsts[in_firm_group(firsts) & (member(firsts) == OWNER)]
    firms = np.isin(owners[:, None] // GROUP * GROUP + np.arange(OWNER) * PARTY, firsts)
    owners = owners[np.argsort(-firms.astype(np.int64).sum(axis=1), kind="stable")[:OWNERS]]
    retail = firsts[~in_firm_group(firsts) & (member(firsts) == HEAD)][-1:]
    strangers = outsiders(10**8 + np.arange(STRANGERS), np.zeros(STRANGERS, bool))
    listed = Records(population, np.concatenate([owners, retail, strangers]))
    _, given, family = (names.to_pylist() for names in listed.names())
    rows: dict[str, list[list[object]]] = {"sdn.csv": [], "alt.csv": [], "add.csv": []}
    for place, (age, address) in enumerate(
        zip(listed.party.age_in_days.tolist(), listed.address_line().to_pylist(), strict=True)
    ):
        number, born = FIRST_ENTRY + place, date.fromordinal(population.start.toordinal() - age)
        name, remarks = f"{family[place].upper()}, {given[place]}", f"DOB {born:%d %b %Y}; Invented."
        rows["sdn.csv"].append([number, name, "individual", "INVENTED", *[_EMPTY] * 7, remarks])
        rows["alt.csv"].append([number, number, "aka", f"{given[place]} {family[place]}", _EMPTY])
        rows["add.csv"].append([number, number, address, *[_EMPTY] * 3])
    for file, lines in rows.items():
        csv.writer(text := StringIO()).writerows(lines)
        # OFAC ends a file so, which shows that it is whole.
        yield file, f"{text.getvalue()}\x1a".encode()
