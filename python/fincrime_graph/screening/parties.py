"""Who is screened and against whom, as queries in the columns that the engine compares."""

COMPARED = "kind, names, weak_names, birth_dates, identifiers, countries, addresses"


def _texts(*lists: str) -> str:
    return f"list_sort(list_distinct(list_concat({', '.join(lists)})))::varchar[]"


# `person` is also what a source without the column gets, firms and all.
CUSTOMER_KIND = """if(
    customer_type = 'person' and date_of_birth is null and coalesce(gender, given_name, family_name) is null,
    null,
    customer_type
)"""

_CUSTOMERS = f"""
    select
        'customer' as record_type,
        record_key,
        {CUSTOMER_KIND} as kind,
        {_texts("[name, given_name || ' ' || family_name]", "other_names")} as names,
        []::varchar[] as weak_names,
        [
            {{'first': day, 'last': day}} for day in [date_of_birth] if day is not null and customer_type = 'person'
        ] as birth_dates,
        {_texts("[national_id]", "other_identifiers")} as identifiers,
        {_texts("[country, nationality]")} as countries,
        {_texts("[address || concat(', ' || city, ', ' || postcode)]", "other_addresses")} as addresses
    from graph.customer"""

# IBANs and wallet addresses are listed. A shorter account number would equal some passport's by chance.
_COUNTERPARTIES = f"""
    select
        'derived_entity' as record_type,
        record_key,
        {_texts("[name]", "other_names")} as names,
        {_texts("[if(length(counterparty_account_id) >= 15, counterparty_account_id, null)]")} as identifiers,
        {_texts("[country]")} as countries,
        {_texts("[address]", "other_addresses")} as addresses
    from graph.derived_entity"""

LIST_ENTRIES = f"""
    select
        source as list,
        'list_entry' as list_type,
        record_key as list_key,
        kind,
        {_texts("[name]", "aliases")} as names,
        weak_aliases as weak_names,
        birth_periods as birth_dates,
        identifiers,
        countries,
        addresses
    from {{}}"""

# Officers and intermediaries are people and companies alike.
_EXTERNAL_ENTITIES = f"""
    select
        source as list,
        'external_entity' as list_type,
        record_key as list_key,
        if(kind = 'entity', 'organisation', null) as kind,
        {_texts("[name, former_name, original_name]")} as names,
        {_texts("string_split(countries, ';')")} as countries,
        {_texts("[address]")} as addresses
    from graph.external_entity"""


def _screenable(*queries: str) -> str:
    return f"from ({' union all by name '.join(queries)}) where len(names) > 0 or len(identifiers) > 0"


SUBJECT_TABLES = ("graph.customer", "graph.derived_entity")
SUBJECTS = _screenable(_CUSTOMERS, _COUNTERPARTIES)
ENTRIES = _screenable(LIST_ENTRIES.format("graph.list_entry"), _EXTERNAL_ENTITIES)
