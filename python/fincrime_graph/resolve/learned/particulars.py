"""Reads and grades what is not a name: dates, identifiers, phones, emails and places."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix

from fincrime_graph.resolve.learned.field import INCOMPARABLE, Field
from fincrime_graph.resolve.learned.levels import GENDERS, SCALES, Scale
from fincrime_graph.resolve.learned.spelling import Spellings
from fincrime_graph.resolve.learned.values import Column, Held
from fincrime_graph.resolve.matching.arrays import Array
from fincrime_graph.resolve.matching.hashes import hashed, mix, short, terms_of
from fincrime_graph.resolve.matching.normalise import Normaliser, Words

GENERATION_YEARS = 15
GENDER_TERMS = np.arange(len(GENDERS), dtype=np.int32)


def _levels(scale: Scale, conditions: dict[str, Array]) -> Array:
    """The first level whose condition holds."""
    return np.select(list(conditions.values()), [scale[name] for name in conditions], scale["different"])


def _read(column: Column, way: str, normaliser: Normaliser) -> tuple[Spellings, Held]:
    values, held = column.encoded(normaliser.forms(way, column.values)[0])
    return Spellings(values), held


def _read_repeated(column: Column, way: str, normaliser: Normaliser) -> tuple[Spellings, Held]:
    """As `_read`, for a column with few distinct values."""
    raw, held = column.encoded(column.values)
    encoded = normaliser.forms(way, raw)[0].dictionary_encode()
    return Spellings(encoded.dictionary), held.mapped(encoded.indices.fill_null(-1).to_numpy())


def category(name: str, column: Column, normaliser: Normaliser) -> Field:
    spellings, held = _read_repeated(column, "text", normaliser)
    return Field.of(SCALES[name], held, spellings.terms)


def gender(name: str, column: Column, normaliser: Normaliser) -> Field:
    spellings, held = _read_repeated(column, "text", normaliser)
    # Anything else, such as "U" or "other", contradicts nothing.
    initials = pc.index_in(pc.utf8_slice_codeunits(spellings.values, 0, 1), pa.array(GENDERS))
    return Field.of(SCALES[name], held.mapped(initials.fill_null(-1).to_numpy()), GENDER_TERMS)


def birth_date(name: str, column: Column, normaliser: Normaliser) -> Field:
    scale = SCALES[name]
    spellings, held = _read_repeated(column, "identifier", normaliser)
    is_date = pc.match_substring_regex(spellings.values, "^[0-9]{8}$")
    number = pc.if_else(is_date, spellings.values, "0").cast(pa.int32()).to_numpy()
    held = held.mapped(np.where(number > 0, np.arange(len(number), dtype=np.int32), -1))
    year, month, day = number // 10_000, number // 100 % 100, number % 100
    # Systems that know only the year write 1 January.
    partial = (month == 1) & (day == 1)
    days = year * 365 + month * 30 + day
    unordered = year * 10_000 + np.minimum(month, day) * 100 + np.maximum(month, day)
    nibbles = sum((number // 10**place % 10).astype(np.uint32) << np.uint32(4 * place) for place in range(8))

    def grade(ours: Array, theirs: Array) -> Array:
        changed = nibbles[ours] ^ nibbles[theirs]
        digits = np.bitwise_count((changed | changed >> 1 | changed >> 2 | changed >> 3) & 0x11111111)
        two = np.flatnonzero(digits == 2)
        digits[two[spellings.edits(ours[two], theirs[two], 1) == 1]] = 1
        same_birthday = (number[ours] % 10_000 == number[theirs] % 10_000) & ~partial[ours]
        years = np.abs(year[ours] - year[theirs])
        conditions = {
            "day and month swapped": unordered[ours] == unordered[theirs],
            "same year, one partial": (years == 0) & (partial[ours] | partial[theirs]),
            "typo": digits == 1,
            "a generation apart": (years >= GENERATION_YEARS) & ~(same_birthday & (digits == 2)),
            "near": (digits == 2) | (np.abs(days[ours] - days[theirs]) <= 35),
        }
        return _levels(scale, conditions)

    field = Field.of(scale, held, number, grade)
    return replace(field, vague=partial, loose={"year": year, "day": unordered % 10_000})


def identifier(name: str, column: Column, normaliser: Normaliser) -> Field:
    scale = SCALES[name]
    spellings, held = _read(column, "identifier", normaliser)
    lettered = pc.invert(pc.ascii_is_decimal(spellings.values)).to_numpy(zero_copy_only=False)

    def grade(ours: Array, theirs: Array) -> Array:
        typo = spellings.edits(ours, theirs, 1) == 1
        consecutive = typo & (spellings.lengths[ours] == spellings.lengths[theirs])
        slips = np.flatnonzero(consecutive)
        same_start = spellings.measure(Prefix.similarity, ours[slips], theirs[slips])
        consecutive[slips] = same_start == spellings.lengths[ours[slips]] - 1
        # A passport number and a tax number do not contradict each other.
        unlike = (lettered[ours] != lettered[theirs]) | (
            np.abs(spellings.lengths[ours] - spellings.lengths[theirs]) > 1
        )
        return np.where(
            unlike & ~typo, INCOMPARABLE, _levels(scale, {"consecutive": consecutive, "typo": typo})
        )

    return Field.of(scale, held, spellings.terms, grade)


def phone(name: str, column: Column, normaliser: Normaliser) -> Field:
    scale = SCALES[name]
    spellings, held = _read(column, "phone", normaliser)

    def grade(ours: Array, theirs: Array) -> Array:
        near = spellings.edits(ours, theirs, 1) == 1
        # One number may lack its area code.
        uneven = np.flatnonzero(spellings.lengths[ours] != spellings.lengths[theirs])
        near[uneven] |= spellings.measure(fuzz.partial_ratio, ours[uneven], theirs[uneven]) == 100
        return _levels(scale, {"typo": near})

    return Field.of(scale, held, spellings.terms, grade)


def email(name: str, column: Column, normaliser: Normaliser) -> Field:
    scale = SCALES[name]
    spellings, held = _read(column, "email", normaliser)
    mailboxes = Spellings(pc.list_element(pc.split_pattern(spellings.values, "@", max_splits=1), 0))

    def is_common(names: pa.Array) -> Array:
        """info@ and john@ are at every domain. One with a digit or a dot is somebody's own."""
        common: Array = pc.ascii_is_alpha(names).to_numpy(zero_copy_only=False)
        return common

    def grade(ours: Array, theirs: Array) -> Array:
        levels = np.full(len(ours), scale["different"])
        maybe = np.flatnonzero(mailboxes.overlap(ours, theirs) >= 0.6)
        ours, theirs = ours[maybe], theirs[maybe]
        mailbox = mailboxes.measure(fuzz.ratio, ours, theirs)
        whole = np.zeros(len(ours))
        whole[mailbox >= 70] = spellings.measure(fuzz.ratio, ours[mailbox >= 70], theirs[mailbox >= 70])
        personal = ~is_common(mailboxes.values.take(ours))
        conditions = {
            "typo": whole >= 92,
            "same mailbox": (mailbox == 100) & personal,
            "similar": whole >= 80,
        }
        levels[maybe] = _levels(scale, conditions)
        return levels

    return Field.of(scale, held, spellings.terms, grade)


def postcode(name: str, column: Column, normaliser: Normaliser) -> Field:
    scale = SCALES[name]
    spellings, held = _read_repeated(column, "identifier", normaliser)
    # The last three characters of a long postcode tell streets apart, and the last two of a short one.
    long = pc.greater(pc.binary_length(spellings.values), 5)
    cuts = (pc.utf8_slice_codeunits(spellings.values, 0, stop) for stop in (-3, -2))
    district = terms_of(pc.if_else(long, *cuts))

    def grade(ours: Array, theirs: Array) -> Array:
        typo = spellings.edits(ours, theirs, 1) == 1
        return _levels(scale, {"typo": typo, "same district": district[ours] == district[theirs]})

    return replace(Field.of(scale, held, spellings.terms, grade), loose={"district": district})


def city(name: str, column: Column, normaliser: Normaliser) -> Field:
    spellings, held = _read_repeated(column, "text", normaliser)

    def grade(ours: Array, theirs: Array) -> Array:
        most = np.minimum(spellings.lengths[ours] // 4, 2)
        return _levels(SCALES[name], {"typo": spellings.edits(ours, theirs, most) <= 2})

    return Field.of(SCALES[name], held, spellings.terms, grade)


def address(name: str, column: Column, normaliser: Normaliser) -> Field:
    scale = SCALES[name]
    words = Words.read(_without_town(column.values, normaliser))
    is_blank = normaliser.placeholders(words)
    words = words.where(~words.among(normaliser.words("address_noise", "unit")) & ~is_blank[words.owners])
    is_number = words.like("[0-9]")
    streets = words.where(~is_number).spelled(normaliser.words("street")).joined("").dictionary_encode()
    numbers = words.where(is_number)
    # The numbers as a set of bits, so that "Flat 3, 14" is "14 Apt 3", and holds "14".
    marks = hashed(numbers.vocabulary)
    marks = (np.uint64(1) << (marks >> np.uint64(58))) | (
        np.uint64(1) << (marks >> np.uint64(52) & np.uint64(63))
    )
    house = np.zeros(words.count, np.uint64)
    np.bitwise_or.at(house, numbers.owners, marks[numbers.codes])
    street = streets.indices.to_numpy()
    whole = pa.array(mix(house) + hashed(streets.dictionary)[street], mask=is_blank)
    values, held = column.encoded(whole)
    example = pc.index_in(values, whole).to_numpy()
    house, street, spellings = house[example], street[example], Spellings(streets.dictionary)

    def grade(ours: Array, theirs: Array) -> Array:
        our_street, their_street = street[ours], street[theirs]
        alike = (our_street == their_street) * 100.0
        maybe = np.flatnonzero(
            (our_street != their_street) & (spellings.overlap(our_street, their_street) >= 0.6)
        )
        alike[maybe] = spellings.measure(fuzz.ratio, our_street[maybe], their_street[maybe])
        maybe = maybe[
            (alike[maybe] < 85) & (alike[maybe] > 40) & (house[ours[maybe]] == house[theirs[maybe]])
        ]
        within = np.zeros(len(ours), bool)
        within[maybe] = spellings.measure(fuzz.partial_ratio, our_street[maybe], their_street[maybe]) >= 85
        shared = house[ours] & house[theirs]
        conditions = {
            "typo": (house[ours] == house[theirs]) & ((alike >= 85) | within),
            "same building": (alike >= 85) & ((shared == house[ours]) | (shared == house[theirs])),
            "same street": alike >= 85,
            "similar": alike >= 70,
        }
        return _levels(scale, conditions)

    field = Field.of(scale, held, short(values.to_numpy()), grade)
    return replace(field, loose={"street": spellings.terms[street]})


def _without_town(addresses: pa.Array, normaliser: Normaliser) -> pa.Array:
    """Cut "Flat 3, 14 Larch Road, Leeds, LS1 4AB" after its street."""
    several = pc.match_substring(addresses, ",")
    units = "|".join(normaliser.words("unit"))
    street = rf"(?i)^(.*?\d[a-z]?,? +\pL{{2}}[^,]*(?:, *(?:{units})\b[^,]*)?)(?:,.*)?$"
    return pc.replace_with_mask(
        addresses, several, pc.replace_substring_regex(addresses.filter(several), street, r"\1")
    )


READERS = {
    "gender": gender,
    "occupation": category,
    "birth_date": birth_date,
    "identifier": identifier,
    "phone": phone,
    "email": email,
    "postcode": postcode,
    "city": city,
    "address": address,
}
