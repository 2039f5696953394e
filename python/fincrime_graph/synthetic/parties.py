"""What is true of a party, before anyone writes it down."""

import numpy as np
import pyarrow.compute as pc

from fincrime_graph.synthetic.dice import Dice, Ints
from fincrime_graph.synthetic.population import (
    CHILD,
    GROUP,
    HEAD,
    PARTY,
    SECOND_CHILD,
    SPOUSE,
    THIRD_CHILD,
    Population,
    in_firm_group,
    member,
)
from fincrime_graph.synthetic.text import Text, digits, join, pick, when
from fincrime_graph.synthetic.words import cultures, family_names, given_names, places, words

_SIBLINGS = 5  # a household's given names come from different places in runs of this many


class Parties:
    """The party behind each record. Names are positions in the name lists."""

    def __init__(self, population: Population, records: Ints) -> None:
        self.member = role = member(records)
        self.dice = own = population.dice(records // PARTY)
        self.group = group = population.dice(records // GROUP)
        at_home = ~in_firm_group(records)

        shares = cultures("share")
        home_culture = group.weighted("culture", shares)
        newcomer = ~at_home | ((role == SPOUSE) & own.chance("other culture", 0.15))
        self.culture = np.where(newcomer, own.weighted("own culture", shares), home_culture)

        head_female = group.chance("head female", 0.48)
        has_junior = at_home & ~head_female & group.chance("junior", 0.12)
        self.junior, self.senior = has_junior & (role == CHILD), has_junior & (role == HEAD)
        self.female = ~self.junior & np.select(
            [role == HEAD, role == SPOUSE],
            [head_female, head_female ^ own.chance("other sex", 0.96)],
            own.chance("female", 0.5),
        )
        twin = at_home & np.isin(role, (CHILD, SECOND_CHILD)) & group.chance("twins", 0.1) & ~has_junior

        # Twins and juniors draw with a relative's dice. Neighbours in the rare names look alike.
        namer = np.select([self.junior, twin], [HEAD, CHILD], role)
        kin = population.dice(records // GROUP * 8 + namer)
        given, names = given_names(), self.culture * 2 + self.female
        run = kin.zipf("given", given.sizes[names] // _SIBLINGS, 0.6)
        place = (np.where(self.junior, HEAD, role) + group.below("place", _SIBLINGS)) % _SIBLINGS
        self.given = given.starts[names] + run * _SIBLINGS + place
        namesake = population.dice(records // PARTY - self.junior * CHILD)
        self.middle = given.starts[names] + namesake.zipf("middle", given.sizes[names], 4)
        self.has_middle = namesake.chance("has middle", 0.55)

        self.birth_family = _family(own, "birth family", self.culture)
        self.next_family = _family(own, "next family", self.culture)
        keeps_own = ~at_home | ((role == SPOUSE) & own.chance("keeps name", 0.3))
        self.family = np.where(keeps_own, self.birth_family, _family(group, "family", home_culture))

        is_child = at_home & (role >= CHILD)
        # Children who bank are 16 or more, so their parents are older than other heads.
        children = (records // GROUP * GROUP + child * PARTY for child in (CHILD, SECOND_CHILD, THIRD_CHILD))
        youngest = np.where(np.any([population.exists(child) for child in children], axis=0), 44, 18)
        head_age = youngest + (92 - youngest) * group.uniform("age") * (1 - group.uniform("mortality") / 2)
        child_age = 16 + (head_age - 38) * kin.uniform("child age")
        partner_age = 18 + np.abs(head_age - 18 + (role != HEAD) * (own.uniform("age gap") * 12 - 6))
        self.age_in_days = (np.where(is_child, child_age, partner_age) * 365.25).astype(np.int64)

    def firm_name(self) -> tuple[Text, Ints]:
        """The name without its legal form, and the form's position in its list."""
        group, family = self.group, family_names()
        founder = family.text(group.zipf("founder", int(family.sizes.sum()), 3_000))
        brand = when(
            group.chance("named for founder", 0.75), founder, group.word("brand", places("street"), 999)
        )
        qualifier = when(group.chance("qualified", 0.5), group.word("qualifier", words("qualifiers")))
        fund = group.chance("funds", 0.15)
        tier = np.minimum(self.member, 2)
        trade = join(group.word("trade", words("trades"), 20), pick(["", " Holdings", " Group"], tier))
        name = join(
            brand, qualifier, when(fund, pick(["Fund I", "Fund II", "Fund III"], tier), trade), separator=" "
        )
        forms = len(words("legal_forms"))
        return name, np.where(fund, forms - 1, self.dice.zipf("legal form", forms, 0.5))

    def email(self, dice: Dice) -> Text:
        """An address made from the name. Other dice give another address of the same person."""
        given, family = given_names().text(self.given), family_names().text(self.family, self.female)
        given = when(dice.chance("email initial", 0.3), pc.utf8_slice_codeunits(given, 0, 1), given)
        local = join(
            given,
            dice.choose("email separator", {".": 5, "": 4, "_": 1}),
            when(dice.chance("email family", 0.9), family, digits(dice.below("email digits", 1_000))),
            digits(dice.below("email number", 10_000)),
        )
        local = pc.replace_substring(pc.replace_substring(pc.ascii_lower(local), " ", ""), "'", "")
        return join(local, "@", dice.word("email domain", words("email_domains")))


def _family(dice: Dice, name: str, culture: Ints) -> Ints:
    names = family_names()
    return names.starts[culture] + dice.zipf(name, names.sizes[culture], 6)
