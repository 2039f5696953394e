"""The graph as one user sees it. Each call is one logged read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import duckdb
import pyarrow as pa

from fincrime_graph import places
from fincrime_graph.dates import business_date
from fincrime_graph.errors import Refusal
from fincrime_graph.explore import questions
from fincrime_graph.explore.api import adjacency, entity
from fincrime_graph.explore.api.rows import Rows
from fincrime_graph.explore.cypher import TIMEOUT
from fincrime_graph.explore.cypher.query import cypher
from fincrime_graph.explore.network.keyed import keyed_path
from fincrime_graph.explore.network.scanned import Scanned
from fincrime_graph.explore.network.search import DEFAULT_HOPS
from fincrime_graph.privacy.access import Permission, Reading, querying, reading, require
from fincrime_graph.storage.warehouse.reader import check_exists

if TYPE_CHECKING:
    import networkx
    from scipy.sparse import csr_array

# One name or several.
Names = str | Collection[str] | None


class Graph:
    """It holds nothing between calls, so a notebook that is left open keeps no erasure or change of key waiting."""

    def __init__(
        self, warehouse: str | PathLike[str] | None, user: str | None, as_of: str | date | None
    ) -> None:
        self.warehouse = places.warehouse() if warehouse is None else Path(warehouse).resolve()
        self.user = user
        day = as_of.date() if isinstance(as_of, datetime) else as_of
        self.as_of = None if day is None else business_date(day)
        check_exists(self.warehouse)
        require(self.warehouse, user, Permission.read)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<Graph of {self.warehouse} for {self.user or 'its owner'}, as of {self.as_of or 'the latest date'}>"

    def sql(self, query: str, /, **parameters: Any) -> Rows:
        """One select, as `fcg query` takes it. `$name` in it stands for the keyword argument."""
        with querying(self.warehouse, self.user, query, self.as_of, parameters) as read:
            return _counted(read, read.con.execute(query, parameters).to_arrow_table())

    def cypher(self, query: str, /, *, timeout: float = TIMEOUT, **parameters: Any) -> Rows:
        """One query, as `fcg cypher` takes it. `$name` in it stands for the keyword argument."""
        return Rows(cypher(self.warehouse, self.user, query, parameters, self.as_of, timeout))

    def ask(self, question: str | None = None, key: str | None = None) -> Rows:
        """A ready question's answer, whole or about one key. Without a question, the list of them."""
        with self._reading("ask", question, key) as read:
            if question is not None:
                return _counted(read, questions.ask(read.session, question, key).to_arrow_table())
            listed = [{"question": q.name, "finds": q.description} for q in questions.questions(read.session)]
            return _counted(read, pa.Table.from_pylist(listed))

    def path(
        self,
        start: str,
        end: str | None = None,
        *,
        max_hops: int = DEFAULT_HOPS,
        edge_types: Names = None,
        categories: Names = None,
        max_degree: int | None = None,
        avoid: Names = None,
        from_type: str | None = None,
        to_type: str | None = None,
    ) -> Rows:
        """The steps of a shortest path to another key, or to the nearest listed party. No rows if there is none."""
        if (categories and end is not None) or (to_type and end is None):
            raise Refusal("categories is for a path to a listed party, and to_type for one to a second key.")
        with self._reading("path", start, end, *_listed(avoid)) as read:
            steps = keyed_path(
                read.session,
                start,
                end,
                max_hops=max_hops,
                edge_types=_listed(edge_types),
                categories=_listed(categories),
                max_degree=max_degree,
                avoid=_listed(avoid),
                from_type=from_type,
                to_type=to_type,
            )
            return _counted(read, steps)

    def neighbours(self, key: str, edge_types: Names = None, *, node_type: str | None = None) -> Rows:
        """A row for each other node, edge type and direction. `node_type` chooses among nodes with one key."""
        with self._reading("neighbours", key) as read:
            graph = Scanned(read.session)
            node = graph.find(key.strip(), node_type)
            return _counted(read, adjacency.neighbours(read.con, graph, node.node_id, _listed(edge_types)))

    def entity(self, key: str | int) -> entity.Entity:
        """The entity of a record's key, or with an id that it has or had."""
        with self._reading("entity", str(key)) as read:
            read.session.show(entity.TABLES)
            found = entity.read_entity(read.con, str(key).strip())
            read.entry.rows = len(found.records)
            return found

    def to_scipy(self, edge_types: Names = None) -> tuple["csr_array", Rows]:
        """How many edges lead from node i to node j, and the nodes in that order: all, or those these types join."""
        with self._reading("to_scipy", *_listed(edge_types)) as read:
            nodes, edges = adjacency.elements(read.con, Scanned(read.session), _listed(edge_types))
            read.entry.rows = len(nodes) + len(edges)
        return adjacency.matrix(nodes, edges), Rows(nodes)

    def to_networkx(self, edge_types: Names = None) -> "networkx.MultiDiGraph":
        """Nodes by `node_id`, and between two of them one edge for each type, with their number as `edges`."""
        if not find_spec("networkx"):
            raise Refusal("to_networkx needs networkx: pip install networkx.")
        with self._reading("to_networkx", *_listed(edge_types)) as read:
            nodes, edges = adjacency.elements(read.con, Scanned(read.session), _listed(edge_types))
            read.entry.rows = len(nodes) + len(edges)
        return adjacency.multigraph(nodes, edges)

    @contextmanager
    def _reading(self, command: str, *about: str | None) -> Iterator[Reading]:
        text = " ".join(filter(None, about))
        if text.encode(errors="replace").decode() != text:
            raise Refusal("A key or name is not UTF-8 text.")
        try:
            with reading(self.warehouse, self.user, command, text, self.as_of, tables=None) as read:
                yield read
        except duckdb.Error as error:
            raise Refusal(str(error)) from None


def _counted(read: Reading, rows: pa.Table) -> Rows:
    read.entry.rows = len(rows)
    return Rows(rows)


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
