"""How each record writes its party down: the variants, slips and gaps that make matching hard."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.synthetic.dice import Ints, Mask
from fincrime_graph.synthetic.parties import Parties
from fincrime_graph.synthetic.places import Homes, in_us
from fincrime_graph.synthetic.population import (
    CHILD,
    GROUP,
    MARRIAGES,
    MOVES,
    NEW_PHONES,
    PARTY,
    Population,
    in_firm_group,
    is_firm,
)
from fincrime_graph.synthetic.text import Text, dates, digits, edit, join, mistype, pick, rewrite, when
from fincrime_graph.synthetic.words import cultures, family_names, given_names, words


class Records:
    """A party's first record follows its life. Further ones are less careful, and stay as first written."""

    def __init__(self, population: Population, records: Ints, day: int = 0) -> None:
        self.population, self.records = population, records
        self.dice, self.party = population.dice(records), Parties(population, records)
        self.firm, self.us = is_firm(records), in_us(population, records)
        self._further = records % PARTY > 0
        self._carelessness = np.where(self._further, 1, 0.35)

        days, change, party = np.where(self._further, 0, day), population.change, self.party
        moves, moved = party.group.recurring("moves", change * MOVES, days)
        phones, rang = party.dice.recurring("new phone", change * NEW_PHONES, days)
        may_marry = party.female & ~self.firm & (party.age_in_days > 18 * 365)
        weddings, wed = party.dice.recurring("marries", change * MARRIAGES * may_marry, days)
        self.changed_on = np.maximum.reduce([moved, rang, wed])
        self._moves, self._phones = (
            moves - self._outdated("address", 0.3),
            phones - self._outdated("phone", 0.3),
        )
        maiden = party.female & (party.member < CHILD) & self._outdated("name", 0.15)
        self._family = np.select(
            [weddings > 0, maiden], [party.next_family, party.birth_family], party.family
        )

    def _outdated(self, name: str, probability: float) -> Mask:
        return self._further & self.dice.chance(f"old {name}", probability)

    def _slip(self, name: str, probability: float) -> Mask:
        return self.dice.chance(name, probability * self._carelessness)

    def _typed(self, name: str, values: Text, probability: float) -> Text:
        return mistype(values, self._slip(f"{name} typo", probability), self.dice, name)

    def _kept(self, name: str, values: Text, missing: float, placeholder: str | None = None) -> Text:
        if placeholder:
            values = when(self.dice.chance(f"{name} placeholder", 0.012), placeholder, values)
        return when(self.dice.chance(f"{name} missing", missing), None, values)

    def names(self) -> tuple[Text, Text, Text]:
        """The whole name, which is never null, and a person's given and family names."""
        dice, party = self.dice, self.party
        other_script = np.array(cultures("other_script"), bool)[party.culture]
        native = dice.chance("native spelling", np.where(other_script, 0.15, 0.55))
        spelling = np.where(native, 0, 1 + dice.chance("passport spelling", 0.3))

        given = given_names().text(party.given, self._slip("nickname", 0.2), spelling)
        given = rewrite(self._typed("given", given, 0.07), self._slip("initial", 0.05), "^(.).*", r"\1.")
        middle = given_names().text(party.middle, spelling=spelling)
        middle = rewrite(middle, dice.chance("middle initial", 0.4), "^(.).*", r"\1")
        given = join(given, when(party.has_middle & dice.chance("middle shown", 0.35), middle), separator=" ")
        family = self._typed("family", family_names().text(self._family, party.female, spelling), 0.08)
        swapped = self._slip("swapped", 0.03)
        given, family = when(swapped, family, given), when(swapped, given, family)

        shown = dice.chance("suffix shown", np.where(party.junior, 0.7, 0.15))
        suffix = when(shown & (party.junior | party.senior), pick(["Sr", "Jr"], party.junior))
        family = join(family, suffix, separator=" ")
        titles = pick(
            ["Mr", "Mr.", "Dr", "Mrs", "Ms", "Dr"], dice.weighted("title", [6, 3, 1]) + 3 * party.female
        )
        whole = join(when(dice.chance("titled", 0.12), titles), given, family, separator=" ")
        whole = when(dice.chance("family first", 0.08), join(family, ", ", given), whole)
        if self.firm.any():
            whole = pc.replace_with_mask(whole, self.firm, self._firm_names())

        capitals = dice.chance("capitals", 0.1)
        whole, given, family = (edit(name, capitals, pc.utf8_upper) for name in (whole, given, family))
        return whole, when(self.firm, None, given), when(self.firm, None, family)

    def _firm_names(self) -> Text:
        firms = Records(self.population, self.records[self.firm])
        name, form = firms.party.firm_name()
        long = firms.dice.chance("long form", 0.3)
        legal_form = when(long, words("legal_forms", 1).take(form), words("legal_forms").take(form))
        legal_form = when(firms._slip("no legal form", 0.15), None, legal_form)
        article = when(firms._slip("article", 0.04), "The")
        return join(article, firms._typed("firm", name, 0.1), legal_form, separator=" ")

    def date_of_birth(self) -> Text:
        born = dates(self.population.start, -self.party.age_in_days).cast(pa.string())
        born = rewrite(born, self._slip("day for month", 0.08), r"-(\d\d)-(0\d|1[0-2])$", r"-\2-\1")
        born = rewrite(born, self._slip("year transposed", 0.015), r"^19(\d)([3-9])-(..-[01].)", r"19\2\1-\3")
        born = rewrite(born, self._slip("year only", 0.015), "-.*", "-01-01")
        out_by = (
            self._slip("date typo", 0.03) * np.array([-365, -10, -1, 1, 10])[self.dice.below("out by", 5)]
        )
        born = when(
            out_by != 0, dates(self.population.start, out_by - self.party.age_in_days).cast("str"), born
        )
        born = self._kept("birth", born, 0.06, "1900-01-01")
        impossible = self.records % (20_000 * GROUP) == 2 * GROUP
        return when(self.firm, None, when(impossible, "1975-02-30", born))

    def national_id(self) -> Text:
        number = self._typed("id", digits(10**8 + self.party.dice.scrambled("national id", 29)), 0.04)
        style = self.dice.weighted("id style", [7, 2, 1])
        number = rewrite(number, style == 1, "^(...)(..)", r"\1-\2-")
        number = rewrite(number, style == 2, "^(...)(...)", r"\1 \2 ")
        return self._kept("id", number, 0.35, "000000000")

    def phone(self) -> Text:
        dice, draw = self.dice, self.population.dice
        branch = dice.chance("branch phone", 0.012)
        has_landline = self.firm | self.party.group.chance("has landline", 0.35)
        landline = branch | (has_landline & dice.chance("landline", 0.7))
        owner = np.select(
            [branch, landline],
            [
                -1 - dice.below("branch", 1 + self.population.size // 25_000),
                self.records // GROUP * 4096 + self._moves,
            ],
            self.records // PARTY * 4096 + self._phones,
        )
        line = draw(owner * 2 + landline)
        british = np.where(landline, 12, 71) * 10**8 + line.below("line", 8 * 10**8)
        american = line.below("area code", 790) * 10**7 + line.below("line", 8 * 10**6) + 2_012_000_000
        number = self._typed("phone", digits(np.where(self.us, american, british)), 0.03)
        style = dice.weighted("phone style", [4, 3, 2, 1])
        number = rewrite(number, (style >= 2) & ~self.us, "^(....)", r"\1 ")
        number = rewrite(number, (style >= 2) & self.us, "^(...)(...)", r"(\1) \2-")
        prefix = pick(["+44", "0", "0", "+44 ", "+1", "", "", "+1 "], style + 4 * self.us)
        return self._kept("phone", join(prefix, number), 0.15, "0000000000")

    def email(self) -> Text:
        shares = ~in_firm_group(self.records) & self.party.group.chance("shares email", 0.15)
        shared = shares & self.dice.chance("household email", 0.7)
        owner = np.where(shared, self.records // GROUP * GROUP, self.records // PARTY * PARTY)
        mailbox = self.population.dice(owner + self._outdated("email", 0.3))
        email = Parties(self.population, owner).email(mailbox)
        if self.firm.any():
            firms = Parties(self.population, self.records[self.firm])
            domain = pc.replace_substring_regex(pc.ascii_lower(firms.firm_name()[0]), "[^a-z]", "")
            box = self.dice.choose("mailbox", {"info@": 6, "accounts@": 3, "office@": 1}).filter(self.firm)
            email = pc.replace_with_mask(email, self.firm, join(box, domain, ".example"))
        # A slip in the domain could name a real one, so it is kept to the part before it.
        local = pc.list_element(parts := pc.split_pattern(email, "@"), 0)
        email = join(self._typed("email", local, 0.04), "@", pc.list_element(parts, 1))
        return self._kept("email", edit(email, self.dice.chance("EMAIL", 0.04), pc.ascii_upper), 0.25, "n/a")

    def _address(self) -> tuple[Text, Text, Text]:
        homes, dice = Homes(self.population, self.records, self._moves), self.dice
        street = homes.street(dice.chance("short street", 0.3), dice.weighted("flat style", [6, 3, 1]))
        street = edit(self._typed("street", street, 0.08), dice.chance("capitals", 0.1), pc.ascii_upper)
        postcode = self._typed("postcode", homes.postcode(), 0.03)
        postcode = rewrite(postcode, dice.chance("postcode unspaced", 0.15), " ", "")
        return street, self._typed("city", homes.city(), 0.03), postcode

    def address(self) -> dict[str, Text]:
        street, city, postcode = self._address()
        return {
            "address": self._kept("address", street, 0.04, "unknown"),
            "city": self._kept("city", city, 0.04),
            "postcode": self._kept("postcode", postcode, 0.07),
        }

    def address_line(self) -> Text:
        street, city, postcode = self._address()
        return join(street, city, self._kept("postcode", postcode, 0.2), separator=", ")
