"""Keeps the stored metrics: current on a small graph, and at most some days old on a large one."""

from dataclasses import replace
from datetime import date

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.explore.network.tables import COLUMNS, METRICS, NODE_METRICS, Basis
from fincrime_graph.run.state import Run
from fincrime_graph.sql import literal, registered
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows

REFRESH = "refresh_metrics"
_STORED = {"node_id": "bigint", "node_type": "varchar", **COLUMNS}


def keep_metrics(run: Run) -> str:
    draft = run.draft
    most_edges, days = metric_settings(draft.con)
    now, stored = Basis.of_graph(draft.manifest), Basis.of_metrics(draft.manifest)
    is_same = bool(stored and stored.version == now.version)
    age = (draft.business_date - date.fromisoformat(stored.business_date)).days if stored else 0
    # Those of this date or a withdrawn one are of a graph that is no longer published.
    earlier = stored if age > 0 and not run.full_refresh else None
    if is_same and not run.full_refresh:
        basis, summary = now, "unchanged"
    elif (
        run.flag(REFRESH)
        or draft.count(f"select 1 from graph.edges limit {most_edges + 1}") <= most_edges
        or (days is not None and (not earlier or age >= days))
    ):
        basis, summary = now, f"{_compute(draft):,} rows"
    elif earlier:
        basis, summary = earlier, f"kept from {earlier.business_date}"
    else:
        _replace(draft, no_rows(_STORED))
        _show(draft, None)
        return f"left for {REFRESH}"
    draft.tables[METRICS] = replace(draft.tables[METRICS], fingerprint=str(basis))
    _show(draft, basis.business_date)
    return summary


def metric_settings(con: DuckDBPyConnection) -> tuple[int, int | None]:
    rows = con.execute("select every_run_up_to_edges, refresh_days from config.metrics").fetchall()
    if len(rows) != 1 or any(value is not None and value < 0 for value in rows[0]):
        raise Refusal("seeds/graph/metrics.csv must have one row, and no negative number.")
    return rows[0][0], rows[0][1]


def _compute(draft: Draft) -> int:
    # Most dates of a large bank need none of what this imports.
    from fincrime_graph.explore.network.metrics import measured

    typed = ", ".join(f"{name}::{kind} as {name}" for name, kind in _STORED.items())
    with registered(draft.con, _measured=measured(draft.con)):
        return _replace(draft, f"select {typed} from _measured")


def _replace(draft: Draft, rows: str) -> int:
    """A log of one date: `--as-of` shows its rows from that date on, and none before."""
    if METRICS in draft.tables:
        draft.drop(METRICS)
    return draft.write_log(METRICS, rows)


def _show(draft: Draft, day: str | None) -> None:
    draft.write_view(
        NODE_METRICS,
        f"""select
            nodes.node_id, nodes.node_type, nodes.record_key, nodes.label, {", ".join(COLUMNS)},
            if(degree is null, null, least({literal(day)}::date, business_date())) as computed_on
        from graph.nodes as nodes left join {METRICS} as metrics on nodes.node_id = metrics.node_id""",
    )
