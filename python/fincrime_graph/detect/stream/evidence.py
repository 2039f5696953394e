"""What leaves the warehouse of an alert's evidence, which a rule can take from any published table."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.detect.monitoring.tables import STREAM_ACCOUNT_KEY, as_raised
from fincrime_graph.privacy.access import Session
from fincrime_graph.sql import registered

# From alerts to the evidence of each.
Screen = Callable[[pa.Table], pa.Array | pa.ChunkedArray]


def whole(alerts: pa.Table) -> pa.ChunkedArray:
    return alerts["evidence"]


def nothing(alerts: pa.Table) -> pa.Array:
    return pa.nulls(len(alerts), pa.string())


def as_seen_in(session: Session) -> Screen:
    """As `monitoring.alerts` shows it to a restricted user, for as long as the session is open."""
    keyed = f"select *, {STREAM_ACCOUNT_KEY} as account_key from outgoing"
    raised = as_raised(keyed, "'stream'")
    # Redaction leaves other columns as they are, and may hide the id.
    numbered = f"select raised.*, place from ({raised}) as raised inner join outgoing using (alert_id)"
    query, con = f"select place, evidence from ({session.shown_alerts(numbered)})", session.con

    def screen(alerts: pa.Table) -> pa.ChunkedArray:
        places = pa.array(range(len(alerts)), pa.int64())
        with registered(con, outgoing=alerts.append_column("place", places)):
            shown = con.execute(query).to_arrow_table()
        return shown["evidence"].take(pc.index_in(places, shown["place"]))

    return screen


def screened(alerts: pa.Table, screen: Screen) -> pa.Table:
    return alerts.set_column(alerts.column_names.index("evidence"), "evidence", screen(alerts))
