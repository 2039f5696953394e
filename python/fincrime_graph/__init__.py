"""Turns a bank's daily extracts and public lists into an investigation graph. See docs/reference/queries.md."""

from datetime import date
from os import PathLike
from typing import TYPE_CHECKING

from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    from fincrime_graph.explore.api.graph import Graph

__all__ = ["Refusal", "open"]


def open(
    warehouse: str | PathLike[str] | None = None, *, user: str | None = None, as_of: str | date | None = None
) -> "Graph":
    """The published graph of a warehouse, by default FCG_WAREHOUSE, as one user may see it."""
    from fincrime_graph.explore.api.graph import Graph

    return Graph(warehouse, user, as_of)
