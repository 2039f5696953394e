"""The one way in which a table's new state becomes inserts, updates and deletes."""

from collections.abc import Collection
from datetime import date

from fincrime_graph.sql import identifier, identifiers, literal
from fincrime_graph.storage.warehouse.manifest import Table


def inserts(new: str, day: date) -> str:
    return f"select *, {literal(day)} as _date, 'insert' as _change, null::date as _supersedes from ({new})"


def changes(new: str, old: str, table: Table, day: date, removable: str, uncompared: Collection[str]) -> str:
    """`old` has each row's `_date`.

    Values are compared, not their hashes: DuckDB's `hash()` gives wide decimals 0.00 and -0.01 the same one.
    """
    compared = [identifier(name) for name in table.columns if name not in [*uncompared, *table.key]]
    differs = "".join(f" or new.{column} is distinct from old.{column}" for column in compared)
    columns = [identifier(name) if name in table.key else f"new.{identifier(name)}" for name in table.columns]
    return f"""
        select
            {", ".join(columns)},
            {literal(day)} as _date,
            case when old._date is null then 'insert' when _present then 'update' else 'delete' end as _change,
            old._date as _supersedes
        from (select *, true as _present from ({new})) as new
        full join (select *, ({removable}) as _removable from ({old})) as old using ({identifiers(table.key)})
        where if(_present, old._date is null{differs}, _removable)
    """


def sharing_keys(old: str, new: str, key: list[str]) -> str:
    return f"from ({old}) as old semi join ({new}) as new using ({identifiers(key)})"
