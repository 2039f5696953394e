"""The one way in which a table's new state becomes inserts, updates and deletes."""

from collections.abc import Collection
from datetime import date

from fincrime_graph.sql import identifier, identifiers, literal
from fincrime_graph.warehouse.manifest import Table
from fincrime_graph.warehouse.queries import row_hash


def inserts(new: str, day: date) -> str:
    return f"select *, {literal(day)} as _date, 'insert' as _change, null::date as _supersedes from ({new})"


def changes(new: str, old: str, table: Table, day: date, removable: str, uncompared: Collection[str]) -> str:
    """`old` has each row's `_date`. Of it only keys and hashes are held in memory."""
    compared = row_hash(identifiers(name for name in table.columns if name not in uncompared))
    key = identifiers(table.key)
    return f"""
        select
            {identifiers(table.columns)},
            {literal(day)} as _date,
            case when _was is null then 'insert' when _is is null then 'delete' else 'update' end as _change,
            _supersedes
        from (select *, {compared} as _is from ({new})) as new
        full join (
            select {key}, {compared} as _was, _date as _supersedes, ({removable}) as _removable from ({old})
        ) as old using ({key})
        where _was is null or _is <> _was or (_is is null and _removable)
    """


def sharing_keys(old: str, new: str, key: list[str]) -> str:
    return f"from ({old}) as old semi join ({new}) as new using ({', '.join(map(identifier, key))})"
