"""The levels at which each attribute can agree, and what is believed about them before any training."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

# Whose value an attribute is: a party's own, or one that relatives and sister companies share.
Scope = Literal["own", "shared"]


@dataclass(frozen=True)
class Level:
    name: str
    # How often two records of one party are at this level, and two relatives.
    same_party: float
    relatives: float = 0
    # How many values are this near to any one value. It scales the chance of agreeing by accident.
    neighbours: float = 0
    # For a level without neighbours, how often unrelated records are at it.
    chance: float = 0


@dataclass(frozen=True)
class Scale:
    """Levels from the strongest down. For an `own` attribute, `relatives` comes on top of chance."""

    scope: Scope
    levels: tuple[Level, ...]
    # How many other records are taken to hold a value that none is seen to hold, and that as a share at most.
    unseen: float = 0.5
    rare: float = 1e-3
    # Whether a value that a crowd shares, such as a branch's phone, is no evidence at all.
    identifies: bool = False
    # Circumstances that change the odds of each level, such as whether the postcodes agreed.
    contexts: tuple[str, ...] = ("",)

    def __getitem__(self, name: str) -> int:
        return [level.name for level in self.levels].index(name)


def _differs(same_party: float, relatives: float = 0, chance: float = 0.98) -> Level:
    return Level("different", same_party, relatives, chance=chance)


def _category(scope: Scope, agrees: float, chance: float) -> Scale:
    relatives = agrees if scope == "shared" else 0
    levels = (Level("same", agrees, relatives, 1), _differs(1 - agrees, relatives and 1 - agrees, 1 - chance))
    return Scale(scope, levels, rare=chance)


def _words(scope: Scope, same_party: list[float], relatives: list[float], rare: float) -> Scale:
    names = ("same", "other spelling", "nickname", "typo", "middle name", "similar", "initial", "different")
    neighbours = (1, 2, 3, 15, 2, 60, 0, 0)
    chances = (0, 0, 0, 0, 0, 0, 0.004, 0.97)
    return Scale(scope, tuple(map(Level, names, same_party, relatives, neighbours, chances)), rare=rare)


_SIZES = {"two or more each": 1, "four or more each": 3, "eight or more each": 5}
GENDERS = ["f", "m"]

SCALES = {
    "given_name": _words(
        "own", [0.7, 0.03, 0.06, 0.1, 0.01, 0.04, 0.04, 0.02], [0, 0, 0, 0.01, 0.005, 0.02, 0, 0], rare=0.003
    ),
    "middle_name": _words("own", [0.5, 0.02, 0.01, 0.03, 0, 0.02, 0.37, 0.05], [0] * 8, rare=0.003),
    "family_name": _words(
        "shared",
        [0.74, 0.03, 0, 0.1, 0.02, 0.04, 0.01, 0.06],
        [0.62, 0.02, 0, 0.08, 0.01, 0.02, 0.005, 0.245],
        rare=0.0003,
    ),
    "name_order": Scale(
        "shared", (Level("as written", 0.97, 0.97, chance=1), Level("swapped", 0.03, 0.03, chance=1))
    ),
    # Given and family names come from one culture, so both agree by chance more often than the product says.
    "both_names": Scale("own", (Level("same", 1, chance=1),)),
    "generation": _category("own", 0.999, 0.5),
    "gender": _category("own", 0.99, 0.5),
    "occupation": _category("own", 0.7, 0.02),
    "birth_date": Scale(
        "own",
        (
            Level("same", 0.86, neighbours=1),
            Level("day and month swapped", 0.03, neighbours=1),
            Level("typo", 0.05, neighbours=30),
            Level("same year, one partial", 0.025, chance=0.001),
            Level("near", 0.015, neighbours=400),
            Level("different", 0.012, chance=0.4),
            Level("a generation apart", 0.008, chance=0.58),
        ),
        rare=4e-5,
    ),
    "identifier": Scale(
        "own",
        (
            Level("same", 0.94, neighbours=1),
            Level("typo", 0.04, neighbours=100),
            # Twins, and firms that were registered together, get numbers in a row.
            Level("consecutive", 0.01, 0.05, neighbours=10),
            _differs(0.01),
        ),
        unseen=0.0005,
        identifies=True,
        rare=1e-8,
    ),
    "phone": Scale(
        "shared",
        (Level("same", 0.65, 0.35, 1), Level("typo", 0.04, 0.02, 50), _differs(0.31, 0.63)),
        unseen=0.02,
        identifies=True,
        rare=1e-6,
    ),
    "email": Scale(
        "shared",
        (
            Level("same", 0.62, 0.12, 1),
            Level("typo", 0.06, 0.01, 20),
            Level("same mailbox", 0.03, 0.003, 100),
            Level("similar", 0.04, 0.02, chance=0.001),
            _differs(0.25, 0.847),
        ),
        unseen=0.01,
        identifies=True,
        rare=1e-6,
    ),
    "postcode": Scale(
        "shared",
        (
            Level("same", 0.7, 0.8, 1),
            Level("typo", 0.05, 0.04, 20),
            Level("same district", 0.02, 0.01, 100),
            _differs(0.23, 0.15),
        ),
        rare=1e-4,
    ),
    "city": Scale(
        "shared",
        (Level("same", 0.7, 0.75, 1), Level("typo", 0.05, 0.04, 3), _differs(0.25, 0.21, 0.9)),
        rare=0.003,
        contexts=("no postcode", "postcodes differ"),
    ),
    "address": Scale(
        "shared",
        (
            Level("same", 0.55, 0.6, 1),
            Level("typo", 0.1, 0.1, 3),
            Level("same building", 0.05, 0.05, 20),
            Level("same street", 0.03, 0.02, 200),
            Level("similar", 0.03, 0.02, chance=0.002),
            _differs(0.24, 0.21),
        ),
        unseen=0.05,
        identifies=True,
        rare=1e-5,
        contexts=("area unknown", "same postcode", "same city", "areas differ"),
    ),
    "organisation_name": Scale(
        "shared",
        (
            Level("same", 0.55, 0.002, 1),
            Level("typo", 0.15, 0.002, 2),
            Level("same but for common words", 0.1, 0.05, 1),
            Level("one within the other", 0.1, 0.05, 1),
            Level("same first word", 0.04, 0.1, 1),
            Level("most words shared", 0.03, 0.05, 1),
            Level("a word shared", 0.02, 0.1, 2),
            _differs(0.01, 0.646),
        ),
        unseen=0.1,
        rare=1e-5,
    ),
    # Two well-attested entities of one party would have met through a strong pair of records already.
    "entity_sizes": Scale(
        "own", tuple(Level(name, 1 / 3, chance=2**bits / 3) for name, bits in _SIZES.items())
    ),
    "number": _category("own", 0.999, 0.2),
    "legal_form": _category("own", 0.9, 0.2),
}


# Whatever the data suggest, a party's own records are at these levels no more often than this. Without such
# bounds, training could come to take a crowd of lookalikes for one party.
AT_MOST = {
    "identifier": {"different": 0.1},
    "given_name": {"different": 0.2},
    "birth_date": {"different": 0.1, "a generation apart": 0.1},
    "number": {"different": 0.01},
    "organisation_name": {"a word shared": 0.04, "different": 0.03},
}


@dataclass(frozen=True)
class Relation:
    """A reason, other than being one party, for two records to look alike."""

    name: str
    # Pairs of this relation per record, before training.
    prior: float
    # The `own` attributes that it has in common all the same.
    alike: tuple[str, ...] = ()
    # And those that it has in common less often than strangers do.
    unlike: tuple[str, ...] = ()
    # Relations of one family share what is learned about their `shared` attributes.
    family: str = "relatives"
    # The shared attributes whose levels are learned. Learning them all would let it explain anything.
    learns: tuple[str, ...] = ("family_name", "phone", "email", "postcode", "city", "address")
    # The attribute without which it cannot be told from one party, so that nothing is learned of it.
    told_by: str | None = None
    # Where what is believed of its levels is not that of relatives.
    believed: Mapping[str, tuple[float, ...]] = field(default_factory=dict)


SAME_PARTY = Relation("same party", 0.1)
RELATIONS = {
    "person": (
        Relation("household", 0.2, unlike=("given_name",)),
        Relation("twins", 0.003, ("birth_date",), unlike=("given_name",), told_by="birth_date"),
        Relation(
            "parent and child of one name",
            0.005,
            ("given_name", "middle_name", "both_names", "gender"),
            told_by="birth_date",
        ),
    ),
    "organisation": (
        Relation(
            "sister companies", 0.05, learns=("organisation_name", "phone", "email"), told_by="identifier"
        ),
        Relation(
            "branches",
            0.1,
            ("legal_form",),
            family="branches",
            learns=(),
            believed={
                "organisation_name": (0.15, 0.05, 0.05, 0.3, 0.35, 0.08, 0.019, 0.001),
                "phone": (0.2, 0.02, 0.78),
                "postcode": (0.2, 0.15, 0.3, 0.35),
                "address": (0.0001, 0.0001, 0.002, 0.03, 0.005, 0.96),
            },
        ),
        Relation(
            "a word in common",
            0.1,
            family="lookalikes",
            learns=("organisation_name", "postcode", "city"),
            believed={
                "organisation_name": (0.001, 0.001, 0.008, 0.04, 0.4, 0.1, 0.449, 0.001),
                "phone": (0.0001, 0.0001, 0.9998),
                "email": (0.0001, 0.0001, 0.0001, 0.001, 0.9987),
                "postcode": (0.01, 0.01, 0.03, 0.95),
                "city": (0.05, 0.002, 0.948),
                "address": (0.00001, 0.00001, 0.0001, 0.005, 0.002, 0.993),
            },
        ),
    ),
}
