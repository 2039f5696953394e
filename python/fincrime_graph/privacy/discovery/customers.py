"""The customers' values that findings are compared with."""

import duckdb

from fincrime_graph.privacy.discovery.tables import normalised
from fincrime_graph.sql import literal


def names(con: duckdb.DuckDBPyConnection, customers: str = "graph.customer") -> str:
    """SQL for record_key and each name of a person, given name first and without a title or a Jr."""
    titles, suffixes = (
        con.execute(
            "select string_agg(regexp_escape(word), '|' order by word) from config.words where kind = ?",
            [kind],
        ).fetchall()[0][0]
        or ""
        for kind in ("title", "generation")
    )
    bare = f"regexp_replace(name, {literal(rf'^(({titles})[. ]+)+|([, ]+({titles}|{suffixes})[.]?)+$')}, '', 'gi')"
    parts = "given_name || ' ' || family_name"
    return rf"""
        with written as (
            select record_key, unnest(list_concat([name, nullif({parts}, name)], other_names)) as name
            from {customers} where customer_type = 'person'
        )
        select record_key, regexp_replace({bare}, '^([^,]+),(.+)$', '\2 \1') as name
        from written anti join config.placeholders on lower(name) = lower(placeholder)
        where name is not null"""


def values(kinds: set[str]) -> str:
    """SQL for record_key, compared_with and normalised, for each value of these kinds but names."""
    held = """graph.customer
        join inputs.account_holders as holders on holders.customer_key = customer.record_key
        join inputs.accounts as accounts on accounts.record_key = holders.account_key"""
    sources = {
        "email": ("unnest(list_append(other_emails, email))", "graph.customer"),
        "phone": ("unnest(list_append(other_phones, phone))", "graph.customer"),
        "identifier": ("unnest(list_append(other_identifiers, national_id))", "graph.customer"),
        "card": ("accounts.card_number", held),
        "account": ("accounts.account_id", held),
    }
    each = [
        f"select customer.record_key, '{kind}', {value} from {table}"
        for kind, (value, table) in sources.items()
        if kind in kinds
    ]
    rows = " union all ".join(["select '', '', '' where false", *each])
    return f"""
        select record_key, compared_with, {normalised("compared_with", "value")} as normalised
        from ({rows}) as written (record_key, compared_with, value)
        anti join config.placeholders on lower(value) = lower(placeholder)
        where value is not null"""
