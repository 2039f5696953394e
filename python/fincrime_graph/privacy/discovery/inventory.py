"""The findings of each customer and file, transposed by data class."""

import duckdb

from fincrime_graph.privacy.discovery.tables import ABOUT_FILE, SUBJECT_FINDINGS
from fincrime_graph.sql import identifier, identifiers, literal

PARTICULARS = (
    *("national_id", "name", "given_name", "family_name", "date_of_birth", "nationality", "occupation"),
    *("phone", "email", "address", "city", "postcode", "country"),
)
READS = f"{SUBJECT_FINDINGS}, graph.customer, config.data_classes"


def inventory(con: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyRelation:
    """A column for each class of the seed, and for any other that a log has brought."""
    classes = con.execute(f"""
        select data_class from config.data_classes full join (select distinct data_class from {SUBJECT_FINDINGS})
        using (data_class) order by line, data_class""").fetchall()
    values = "string_agg(value, '; ' order by value) filter (data_class = {}) as {}"
    found = [values.format(literal(name), identifier(f"found_{name}")) for (name,) in classes]
    return con.sql(f"""
        with transposed as (
            select {", ".join(["record_key", identifiers(ABOUT_FILE), *found])} from {SUBJECT_FINDINGS} group by all
        )
        select record_key, {identifiers(PARTICULARS)}, transposed.* exclude (record_key)
        from transposed join (select record_key, {identifiers(PARTICULARS)} from graph.customer) using (record_key)
        order by record_key, file""")
