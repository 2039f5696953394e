"""What an export holds, as SQL on one user's session."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter

from duckdb import DuckDBPyConnection

from fincrime_graph import progress
from fincrime_graph.explore.network.tables import NODE_METRICS
from fincrime_graph.graph.types import ELEMENTS, ENDS, IDS, REQUIRED
from fincrime_graph.privacy.access import Session
from fincrime_graph.sql import identifier, literal, relation
from fincrime_graph.storage.warehouse.segments import describe

# No analyst's column begins with an underscore.
CHANGE = "_change"
END_COLUMNS = {
    f"{end}_{part}": kind for end in ENDS for part, kind in (("type", "VARCHAR"), ("node_id", "BIGINT"))
}


@dataclass(frozen=True)
class Part:
    """The nodes or edges of one type. In a delta, `rows` has `CHANGE` besides the columns."""

    element: str
    name: str
    columns: dict[str, str]
    rows: str
    # A delta's inserts, updates and deletes.
    changes: dict[str, int] | None = None

    @property
    def id(self) -> str:
        return IDS[self.element][0]

    @property
    def table(self) -> str:
        return f"graph.{self.name}"

    @property
    def stem(self) -> str:
        return f"{self.element}s/{self.name}"

    @property
    def properties(self) -> dict[str, str]:
        """Without what a graph's structure says: the id, and an edge's ends."""
        structure = IDS[self.element] + (REQUIRED["edge"] if self.element == "edge" else [])
        return {name: kind for name, kind in self.columns.items() if name not in structure}


@dataclass(frozen=True)
class Graph:
    session: Session
    # Nodes come first.
    parts: list[Part]
    is_delta: bool = False

    @property
    def con(self) -> DuckDBPyConnection:
        return self.session.con

    @property
    def written(self) -> list[Part]:
        return [part for part in self.parts if part.changes or not self.is_delta]

    def writing(self) -> Iterator[Part]:
        """`written`, with progress."""
        return progress.counted(self.written, attrgetter("name"))

    def pairs(self, part: Part) -> list[tuple[str, str]]:
        """The types of the nodes that an edge type joins."""
        return self.con.execute(
            f"select distinct source_type, target_type from ({part.rows}) order by all"
        ).fetchall()


def between(part: Part, source: str, target: str) -> str:
    return f"from ({part.rows}) where source_type = {literal(source)} and target_type = {literal(target)}"


def read_graph(session: Session) -> Graph:
    tables = session.manifest.tables
    types = [(each, name) for each in ELEMENTS for name in sorted(tables) if tables[name].element == each]
    session.show(" ".join(name for _, name in types))
    # The order of rows says nothing, and keeping it costs memory.
    session.con.execute("set preserve_insertion_order = false")
    rows = {name: f"from {relation(name)}" for _, name in types}
    parts = [
        Part(element, name.removeprefix("graph."), describe(session.con, rows[name]), rows[name])
        for element, name in types
    ]
    return Graph(session, parts)


def metrics_date(session: Session) -> str | None:
    """The date of the metrics that the session has, if it has any."""
    if NODE_METRICS not in session.manifest.tables:
        return None
    session.show(NODE_METRICS)
    ((day,),) = session.con.execute(f"select max(computed_on)::varchar from {NODE_METRICS}").fetchall()
    return str(day) if day else None


def with_metrics(graph: Graph) -> Graph:
    own = {*IDS["node"], *REQUIRED["node"], "node_type"}
    metrics = {
        name: kind for name, kind in describe(graph.con, f"from {NODE_METRICS}").items() if name not in own
    }

    def extended(part: Part) -> Part:
        names = {name: _unused(name, part.columns) for name in metrics}
        selected = ", ".join(f"metrics.{identifier(name)} as {identifier(names[name])}" for name in metrics)
        rows = f"""select nodes.*, {selected} from ({part.rows}) as nodes
            left join (from {NODE_METRICS} where node_type = {literal(part.name)}) as metrics using (node_id)"""
        return replace(
            part, columns=part.columns | {names[n]: kind for n, kind in metrics.items()}, rows=rows
        )

    return replace(graph, parts=[extended(part) if part.element == "node" else part for part in graph.parts])


def _unused(name: str, columns: Collection[str]) -> str:
    name = "metrics_computed_on" if name == "computed_on" else name
    return _unused(f"metric_{name}", columns) if name in map(str.lower, columns) else name
