"""The values that identify a person, and finding them in any table."""

import re
from collections.abc import Collection, Mapping

from fincrime_graph.privacy.rights.store import Store
from fincrime_graph.sql import identifier, literal, literals

# A shorter value is too often another word or number.
SHORTEST = 5
_IDENTIFYING = {
    "customers": [
        *(
            "full_name",
            "given_name || ' ' || family_name",
            "family_name",
            "regexp_extract(full_name, '\\S+$')",
        ),
        *("national_id", "phone", "email", "address"),
    ],
    "customer_details": ["value"],
    "accounts": ["card_number"],
}


def identifying(store: Store) -> set[str]:
    """In lower case, the names, numbers and addresses in the received rows that the marks cover."""
    found = set()
    for inflow in store.inflows:
        if columns := _IDENTIFYING.get(inflow.input_table):
            rows = inflow.covered(store.versions(inflow.name))
            found.update(store.column(f"select distinct lower(unnest([{', '.join(columns)}])) from {rows}"))
    return {value for value in found if value and len(value) >= SHORTEST}


def birth_dates(store: Store) -> set[str]:
    """They identify nobody in a table, but do in a reason or a query."""
    rows = [
        each.covered(store.versions(each.name)) for each in store.inflows if each.input_table == "customers"
    ]
    return {day for each in rows for day in store.column(f"select date_of_birth::varchar from {each}") if day}


def pattern(values: Collection[str]) -> str:
    """Matches any of them as whole words, in Python and in SQL."""
    escaped = (
        re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", value) for value in sorted(values, key=len, reverse=True)
    )
    return f"(?:^|[^a-z0-9])({'|'.join(escaped)})(?:[^a-z0-9]|$)"


def masked(text: str, values: Collection[str], mask: str) -> str:
    found = re.compile(pattern(values), re.IGNORECASE)
    # A match takes the character after it too, so of two values in a row the second is found on the next pass.
    for _ in range(2 if values else 0):
        text = found.sub(lambda match: match[0].replace(match[1], mask), text)
    return text


def text_of(columns: Mapping[str, str]) -> str:
    """SQL for all the text of a row, in lower case."""
    texts = [
        f"{identifier(name)}::varchar"
        for name, kind in columns.items()
        if any(word in kind for word in ("VARCHAR", "JSON", "BLOB"))
    ]
    return f"lower(concat_ws(chr(31) || chr(31), '', {', '.join(texts) or 'null'}))"


def holds_any(columns: Mapping[str, str], values: Collection[str]) -> str:
    return f"regexp_matches({text_of(columns)}, {literal(pattern(values))})" if values else "false"


def present(store: Store, name: str, values: Collection[str]) -> set[str]:
    """Those of the values that any stored row of a table has."""
    table = store.tables[name]
    if not (values and table.segments):
        return set()
    rows = f"{store.versions(name)} where {holds_any(table.columns, values)}"
    query = f"""
        select distinct value
        from (select {text_of(table.columns)} as text from {rows})
        inner join unnest([{literals(values)}]) as _(value) on contains(text, value)"""
    return set(store.column(query))
