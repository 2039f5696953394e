"""Which nodes are listed parties."""

from collections.abc import Collection, Mapping

import numpy as np
from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.matching.arrays import Array

CATEGORIES = ("sanctions", "pep", "leak", "adverse_media", "enforcement", "internal", "other")
# Being named in a leak implies no wrongdoing, so it is asked for by name.
DEFAULT_CATEGORIES = tuple(each for each in CATEGORIES if each != "leak")


def read_listed(con: DuckDBPyConnection, categories: Collection[str] = CATEGORIES) -> dict[str, Array]:
    """The node ids of the enabled lists' entries, by category."""
    rows = con.execute(
        """
        select category, list(node_id)
        from graph.nodes
        inner join config.lists on split_part(record_key, ':', 1) = list
        where node_type in ('list_entry', 'external_entity') and enabled
            and list_contains(?, category)
        group by category""",
        [list(categories)],
    ).to_arrow_table()
    return {name.as_py(): ids.values.to_numpy() for name, ids in zip(*rows.columns, strict=True)}


def chosen(listed: Mapping[str, Array], categories: Collection[str] | None) -> Array:
    if unknown := sorted(set(categories or ()) - set(CATEGORIES)):
        raise Refusal(f"There is no list category {unknown[0]}. There are: {', '.join(CATEGORIES)}.")
    found = [ids for name, ids in listed.items() if name in (categories or DEFAULT_CATEGORIES)]
    return np.concatenate([np.empty(0, np.int64), *found])
