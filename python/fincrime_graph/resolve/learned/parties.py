"""All parties of one kind, people or organisations, and the comparison of any two records or entities."""

from collections.abc import Callable, Iterable, Reversible
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.resolve.learned.census import Census
from fincrime_graph.resolve.learned.field import BLANK, Field, level_of, outcomes, rarity_of
from fincrime_graph.resolve.learned.levels import SCALES
from fincrime_graph.resolve.learned.organisations import Names, organisation_fields
from fincrime_graph.resolve.learned.particulars import READERS
from fincrime_graph.resolve.learned.people import name_fields
from fincrime_graph.resolve.learned.terms import Terms
from fincrime_graph.resolve.learned.values import Column, Held
from fincrime_graph.resolve.matching.arrays import Array, Lists, in_parallel
from fincrime_graph.resolve.matching.normalise import Normaliser

# For each attribute, the outcome of each pair. The context, if any, is counted into its level.
Outcomes = dict[str, Array]
_Job = Callable[[], dict[str, Field]]

_PERSONAL = ("gender", "occupation", "birth_date")
_WORD = SCALES["given_name"]


@dataclass(frozen=True)
class Parties:
    kind: str
    count: int
    fields: dict[str, Field]
    # What weighs the words of organisations' names.
    names: Names | None = None
    # The number of records in each unit, if units are entities.
    sizes: Array | None = None

    @classmethod
    def read(
        cls, kind: str, columns: dict[str, Column], normaliser: Normaliser, lexicon: Lexicon
    ) -> "Parties":
        """They can be compared once they are `counted`."""

        read = _people if kind == "person" else _organisations
        fields, names = read(columns, normaliser, lexicon)
        return cls(kind, columns["name"].records, {n: fields[n] for n in SCALES if n in fields}, names)

    def terms(self) -> Terms:
        parts: dict[str, tuple[Held, Array | Lists]] = {}
        for name, field in self.fields.items():
            parts[name] = (field.held, field.terms)
            parts |= {f"{name} {form}": (field.held, terms) for form, terms in field.loose.items()}
        held = in_parallel(partial(held.mapped, terms) for held, terms in parts.values())
        return Terms(self.kind, self.count, dict(zip(parts, held, strict=True)))

    def counted(self, census: Census) -> "Parties":
        fields = {
            name: replace(field, holders=census[name].of(field.terms), filled=census[name].total)
            for name, field in self.fields.items()
        }
        if self.names:
            names = self.names.counted(census)
            fields["organisation_name"] = replace(
                fields["organisation_name"], grade=names.grade, chance=names.chance
            )
        return replace(self, fields=fields)

    def pooled(self, units: Array, records: Array, count: int) -> "Parties":
        fields = {name: field.pooled(units, records, count) for name, field in self.fields.items()}
        return replace(self, count=count, fields=fields, sizes=np.bincount(units, minlength=count))

    def compare(self, left: Array, right: Array) -> Outcomes:
        found = {name: field.compare(left, right) for name, field in self.fields.items()}
        if self.kind == "person":
            self._across_name_parts(found, left, right)
        _name_once(found)
        _place_once(found)
        found["entity_sizes"] = np.full(len(left), BLANK)
        if self.sizes is not None and self.kind == "person":
            level = np.searchsorted([2, 4, 8], np.minimum(self.sizes[left], self.sizes[right]), "right") - 1
            found["entity_sizes"] = np.where(level < 0, BLANK, outcomes(level, 0))
        return {name: found[name] for name in SCALES if name in found}

    def _across_name_parts(self, found: Outcomes, left: Array, right: Array) -> None:
        """Names can be written in the other order, and a middle name can be used as either other part."""
        given, middle, family = (self.fields[f"{part}_name"] for part in ("given", "middle", "family"))
        straight = [level_of(found[name]) for name in ("given_name", "family_name")]
        open_ = np.flatnonzero((straight[0] > _WORD["typo"]) & (straight[1] > _WORD["typo"]))
        one, other = (
            given.compare(left[open_], right[open_], family),
            given.compare(right[open_], left[open_], family),
        )
        one, other = np.minimum(one, other), np.maximum(one, other)
        swapped = level_of(one) <= _WORD["typo"]
        # Which of the two is the given name is unknown. Taking the weaker for it leans against merging relatives.
        found["family_name"][open_[swapped]], found["given_name"][open_[swapped]] = (
            one[swapped],
            other[swapped],
        )
        found["name_order"] = np.where(np.minimum(*straight) <= _WORD["typo"], outcomes(0, 0), BLANK)
        found["name_order"][open_[swapped]] = outcomes(1, 0)

        for name, field in (("given_name", given), ("family_name", family)):
            open_ = np.flatnonzero(level_of(found[name]) > _WORD["middle name"])
            sides = (left[open_], right[open_])
            crossed = np.minimum(*(field.compare(a, b, middle, exact=True) for a, b in (sides, sides[::-1])))
            same = level_of(crossed) == 0
            found[name][open_[same]] = outcomes(_WORD["middle name"], rarity_of(crossed[same]))


def _people(
    columns: dict[str, Column], normaliser: Normaliser, lexicon: Lexicon
) -> tuple[dict[str, Field], None]:
    names: _Job = partial(name_fields, columns, normaliser, lexicon)
    fields = _merged([names, *_particulars(READERS, columns, normaliser)])
    return fields | {"gender": _or_else(fields["gender"], fields["title"])}, None


def _organisations(
    columns: dict[str, Column], normaliser: Normaliser, _: Lexicon
) -> tuple[dict[str, Field], Names]:
    fields, names = organisation_fields(columns["name"], normaliser)
    impersonal = [name for name in READERS if name not in _PERSONAL]
    return fields | _merged(_particulars(impersonal, columns, normaliser)), names


def _particulars(names: Reversible[str], columns: dict[str, Column], normaliser: Normaliser) -> list[_Job]:
    """The slowest to read come first."""

    def read(name: str) -> dict[str, Field]:
        return {name: READERS[name](name, columns[name], normaliser)}

    return [partial(read, name) for name in reversed(names)]


def _merged(jobs: Iterable[_Job]) -> dict[str, Field]:
    return {name: field for part in in_parallel(jobs) for name, field in part.items()}


def _or_else(field: Field, fallback: Field) -> Field:
    codes = np.where(field.held.first >= 0, field.held.first, fallback.held.first)
    return replace(field, held=Held.of(np.arange(len(codes), dtype=np.int32), codes, len(codes)))


def _name_once(found: Outcomes) -> None:
    """Namesakes have the same gender, and email addresses that look alike."""
    if "organisation_name" in found:
        namesakes = level_of(found["organisation_name"]) < SCALES["organisation_name"]["different"]
    else:
        given, family = (level_of(found[name]) <= _WORD["typo"] for name in ("given_name", "family_name"))
        namesakes = given & family
        found["both_names"] = np.where(namesakes, outcomes(0, 0), BLANK)
        found["gender"][given & (level_of(found["gender"]) == 0)] = outcomes(0, 1)
    email, scale = level_of(found["email"]), SCALES["email"]
    near = namesakes & (email > 0) & (email < scale["similar"])
    found["email"][near] = outcomes(email[near], np.minimum(rarity_of(found["email"][near]), 14))
    found["email"][namesakes & (email == scale["similar"])] = outcomes(scale["different"], 0)


def _place_once(found: Outcomes) -> None:
    """Postcode, city and address say one thing three times. Each counts only for what it adds."""
    postcode, city, address = (level_of(found[name]) for name in ("postcode", "city", "address"))
    near_postcode, near_city = postcode <= SCALES["postcode"]["same district"], city <= SCALES["city"]["typo"]
    no_postcode, no_city = found["postcode"] == BLANK, found["city"] == BLANK
    area = np.select([near_postcode, near_city, no_postcode & no_city], [1, 2, 0], 3)
    explained = np.where(near_postcode, rarity_of(found["postcode"]), near_city * rarity_of(found["city"]))
    least = np.where(address <= SCALES["address"]["same building"], 6, 1)
    rarity = np.where(
        rarity_of(found["address"]) > 0, np.maximum(rarity_of(found["address"]) - explained, least), 0
    )

    in_area = outcomes(address + area * len(SCALES["address"].levels), rarity)
    found["address"] = np.where(found["address"] == BLANK, BLANK, in_area)
    in_context = outcomes(city + ~no_postcode * len(SCALES["city"].levels), rarity_of(found["city"]))
    found["city"] = np.where(near_postcode | no_city, BLANK, in_context)
