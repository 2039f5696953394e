"""The tables that describe customers and their accounts, for a batch of records."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.synthetic.dice import Ints, Mask
from fincrime_graph.synthetic.places import countries, in_us
from fincrime_graph.synthetic.population import (
    CHILD,
    DIRECTOR,
    FIRM_EVERY,
    GROUP,
    HEAD,
    OUTSIDE_COPY,
    OWNER,
    PARTY,
    SPOUSE,
    Population,
    in_firm_group,
    is_customer,
    is_firm,
    member,
)
from fincrime_graph.synthetic.records import Records
from fincrime_graph.synthetic.text import Text, dates, digits, join, pick, times, when
from fincrime_graph.synthetic.words import cultures, places, words

DAY = 86_400
ACCOUNTS = 4  # an account is record * ACCOUNTS + its kind
CURRENT, SAVINGS, CREDIT = range(3)
INSTITUTIONS = 40  # the first is the bank itself
_INSTITUTION_COUNTRIES = ["GB", "US", "GB", "US", "GB", "DE", "FR", "CH", "AE", "SG"]


def _domains(population: Population, records: Ints) -> Text:
    """One letter a domain: retail, private, corporate."""
    personal = population.dice(records // GROUP).choose("domain", {"R": 93, "P": 4, "RP": 3})
    return when(in_firm_group(records), "C", personal)


def customers(population: Population, records: Ints, day: int) -> pa.Table:
    written = Records(population, records, day)
    dice, party, firm = written.dice, written.party, written.firm
    whole, given, family = written.names()
    one_field = firm | dice.chance("one name field", 0.25)
    country = countries(population, records)
    abroad = (party.culture > 0) & party.dice.chance("foreign national", 0.4)
    nationality = when(abroad, pick(cultures("nationality"), party.culture), country)
    occupation = when(
        dice.chance("other job", 0.2),
        dice.word("job", words("occupations")),
        party.dice.word("job", words("occupations")),
    )
    updated = np.where(written.changed_on > 0, written.changed_on, -1 - dice.below("updated", 3_000))
    return pa.table(
        {
            "customer_id": population.customer_ids(records),
            "customer_type": pick(["person", "organisation"], firm),
            "full_name": when(one_field, whole),
            "given_name": when(one_field | dice.chance("no given name", 0.01), None, given),
            "family_name": when(one_field, None, family),
            "date_of_birth": written.date_of_birth(),
            "gender": when(
                firm | dice.chance("no gender", 0.1),
                None,
                pick(["M", "F"], party.female ^ dice.chance("wrong gender", 0.005)),
            ),
            "national_id": written.national_id(),
            "phone": written.phone(),
            "email": written.email(),
            **written.address(),
            "country": country,
            "nationality": when(firm | dice.chance("no nationality", 0.2), None, nationality),
            "occupation": when(firm | dice.chance("no occupation", 0.35), None, occupation),
            "jurisdiction": country,
            "business_domains": _domains(population, records),
            "is_customer": is_customer(records),
            "updated_at": times(population.start, updated * DAY + dice.below("updated at", DAY)),
        }
    )


def customer_details(population: Population, records: Ints) -> pa.Table:
    """Further values of some customers: another writing of the same party, which may be out of date."""
    records = records[population.dice(records).chance("has details", 0.1)]
    other, dice = Records(population, records // PARTY * PARTY + OUTSIDE_COPY), population.dice(records)
    values = {
        "name": ("also known as", other.names()[0]),
        "address": ("correspondence", other.address_line()),
        "phone": ("other", other.phone()),
        "email": ("other", other.email()),
        "identifier": ("passport", join("P", digits(other.party.dice.scrambled("passport", 29), 9))),
    }
    kind = dice.below("detail", len(values))
    value = pc.choose(kind, *(value for _, value in values.values()))
    return pa.table(
        {
            "customer_id": population.customer_ids(records),
            "kind": pick([*values], kind),
            "value": value,
            "label": pick([label for label, _ in values.values()], kind),
        }
    ).filter(value.is_valid())


def account_ids(population: Population, accounts: Ints) -> Text:
    return join("A", digits(population.dice(accounts).scrambled("account id", 36), 11))


def is_open(population: Population, accounts: Ints) -> Mask:
    """Whether a customer has this kind of account."""
    return population.dice(accounts).chance("has account", np.array([1, 0.3, 0.12])[accounts % ACCOUNTS])


def currencies(population: Population, accounts: Ints) -> Text:
    euro = population.dice(accounts // ACCOUNTS).chance("euro", 0.05)
    return pick(["GBP", "USD", "EUR"], np.where(euro, 2, in_us(population, accounts // ACCOUNTS)))


def _accounts_of(population: Population, records: Ints) -> Ints:
    possible = (records[is_customer(records), None] * ACCOUNTS + np.arange(CREDIT + 1)).ravel()
    return possible[is_open(population, possible)]


def accounts(population: Population, records: Ints) -> pa.Table:
    ids = _accounts_of(population, records)
    dice, kind, holders = population.dice(ids), ids % ACCOUNTS, ids // ACCOUNTS
    opened = -40 - dice.below("opened", 7_000)
    closed = (kind == CREDIT) & dice.chance("closed", 0.1)
    return pa.table(
        {
            "account_id": account_ids(population, ids),
            "account_type": pick(["current", "savings", "credit_card"], kind),
            "card_number": when(kind != SAVINGS, _card_numbers(dice.scrambled("card", 36))),
            "card_type": pick(["debit", None, "credit"], kind),
            "currency": currencies(population, ids),
            "opened_on": dates(population.start, opened),
            "closed_on": when(closed, dates(population.start, opened // 2 - 15)),
            "institution_id": institution_ids(np.zeros_like(ids)),
            "jurisdiction": countries(population, holders),
            "business_domains": _domains(population, holders),
        }
    )


def _card_numbers(numbers: Ints) -> Text:
    """Sixteen digits that pass Luhn's check, under a prefix that no card network uses."""
    body = 9_999 * 10**11 + numbers
    doubled = np.array([0, 2, 4, 6, 8, 1, 3, 5, 7, 9])
    total = sum(doubled[body // 100**pair % 10] + body // 100**pair // 10 % 10 for pair in range(8))
    return digits(body * 10 + -total % 10)


def _present(wanted: Mask, records: Ints, present: Ints) -> Ints:
    """The positions of the wanted records that are in `present`, which holds the day's records, sorted."""
    rows = np.flatnonzero(wanted)
    return np.compress(present[np.searchsorted(present, records[rows]) % len(present)] == records[rows], rows)


def account_holders(population: Population, records: Ints, present: Ints) -> pa.Table:
    ids = _accounts_of(population, records)
    heads = ids[(ids // ACCOUNTS % GROUP == 0) & ~in_firm_group(ids // ACCOUNTS)]
    shared = population.dice(heads).chance("joint", 0.4)
    joint = heads[_present(shared, heads // ACCOUNTS + SPOUSE * PARTY, present)]
    holders = np.concatenate([ids // ACCOUNTS, joint // ACCOUNTS + SPOUSE * PARTY])
    return pa.table(
        {
            "account_id": account_ids(population, np.concatenate([ids, joint])),
            "customer_id": population.customer_ids(holders),
            "role": pick(["primary", "joint"], np.arange(len(holders)) >= len(ids)),
        }
    )


def relationships(population: Population, records: Ints, present: Ints) -> pa.Table:
    """Rows read 'customer is the <relationship> of related customer'."""
    records = records[records % PARTY == 0]
    dice, role, firms = population.dice(records), member(records), in_firm_group(records)
    first = records // GROUP * GROUP
    # Each firm is owned by the next member of its group that exists, which makes chains.
    below = first.copy()
    for tier in (1, 2):
        rows = _present(firms & (role > tier), first + tier * PARTY, present)
        below[rows] = first[rows] + tier * PARTY
    elsewhere = (dice.below("other group", 1 + population.size // 32) * FIRM_EVERY + FIRM_EVERY - 1) * GROUP
    declared = ~firms & dice.chance("declared", 0.4)
    cases = [
        (declared & (role == SPOUSE), first, "spouse", None),
        (declared & (role >= CHILD), first, "child", None),
        (firms & (role > HEAD) & (role <= OWNER), below, "owner", 51 + dice.below("stake", 25)),
        (firms & (role == DIRECTOR), first, "director", None),
        (~firms & (role == HEAD) & dice.chance("directs", 0.04), elsewhere, "director", None),
        (
            is_firm(records) & (role == HEAD) & (first > elsewhere),
            elsewhere,
            "owner",
            1 + dice.below("stake", 5),
        ),
    ]
    tables = []
    for applies, related, name, percent in cases:
        rows = _present(applies, related, present)
        columns = {
            "customer_id": population.customer_ids(records[rows]),
            "related_customer_id": population.customer_ids(related[rows]),
            "relationship": pa.repeat(name, len(rows)),
            "ownership_percent": pa.nulls(len(rows), pa.int64()) if percent is None else percent[rows],
        }
        tables.append(pa.table(columns))
    return pa.concat_tables(tables)


def consents(population: Population, records: Ints) -> pa.Table:
    purposes: list[str | None] = ["marketing", "profiling", "data_sharing"]
    ids = (records[~in_firm_group(records), None] * 4 + np.arange(len(purposes))).ravel()
    ids = ids[population.dice(ids).chance("asked", 0.35)]
    dice = population.dice(ids)
    return pa.table(
        {
            "customer_id": population.customer_ids(ids // 4),
            "purpose": pick(purposes, ids % 4),
            "granted": dice.chance("granted", 0.6),
            "ts": times(population.start, -1 - dice.below("asked at", 1_500 * DAY)),
        }
    )


def institution_ids(numbers: Ints) -> Text:
    return pick([f"I{number:03}" for number in range(INSTITUTIONS)], numbers)


def institutions() -> pa.Table:
    numbers = np.arange(INSTITUTIONS)
    names = places("city")[:INSTITUTIONS]
    country = pa.array(_INSTITUTION_COUNTRIES).take(numbers % len(_INSTITUTION_COUNTRIES))
    code = pc.ascii_upper(pc.utf8_slice_codeunits(names, 0, 4))
    return pa.table(
        {
            "institution_id": institution_ids(numbers),
            "name": join(names, " Bank"),
            "bic": join(code, country, digits(numbers + 20, 2)),
            "country": country,
        }
    )
