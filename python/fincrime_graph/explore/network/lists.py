"""Which nodes are listed parties."""

from collections.abc import Collection, Mapping

import numpy as np
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.matching.arrays import Array

CATEGORIES = ("sanctions", "pep", "leak", "adverse_media", "enforcement", "internal", "other")


def read_listed(con: DuckDBPyConnection) -> dict[str, Array]:
    """The node ids of the enabled lists' entries, by category."""
    rows = con.execute("""
        select category, list(node_id)
        from graph.nodes
        inner join config.lists on split_part(record_key, ':', 1) = list
        where node_type in ('list_entry', 'external_entity') and enabled
        group by category""").to_arrow_table()
    return {name.as_py(): ids.values.to_numpy() for name, ids in zip(*rows.columns, strict=True)}


def chosen(listed: Mapping[str, Array], categories: Collection[str] | None) -> Array:
    """A leak implies no wrongdoing, and is so large that it would hide the paths to any watch list beside it."""
    if unknown := sorted(set(categories or ()) - set(CATEGORIES)):
        raise Refusal(f"There is no list category {unknown[0]}. There are: {', '.join(CATEGORIES)}.")
    wanted = categories or listed.keys() - {"leak"} or {"leak"}
    return np.concatenate([np.empty(0, np.int64), *(ids for name, ids in listed.items() if name in wanted)])
