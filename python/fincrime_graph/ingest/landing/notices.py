"""What a user should hear of a load that passed its gates."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

import pyarrow.compute as pc

from fincrime_graph.graph.types import window
from fincrime_graph.ingest.landing.batches import Batch
from fincrime_graph.ingest.landing.config import Feed
from fincrime_graph.storage.warehouse.draft import Draft


def late_extracts(draft: Draft) -> Iterator[str]:
    late = "from landing.freshness where status in ('missing', 'stale') order by all"
    for row in draft.con.sql(late).to_arrow_table().to_pylist():
        name = f"{row['source']}.{row['extract']}"
        if row["status"] == "missing":
            message = f"{name} is missing: no file has been loaded. Land one, or set expected to false"
        else:
            message = (
                f"{name} is stale: its newest file is from {row['newest_date']}, {row['age_days']} days ago. "
                f"Land a newer one, or raise max_age_days from {row['max_age_days']}"
            )
        yield f"{message} in source_files.csv."


def outside_window(draft: Draft, feed: Feed, batches: list[Batch]) -> Iterator[str]:
    """Transactions that are too old for the graph as they arrive, which a wrong year would be."""
    if feed.input_table != "transactions" or not (span := window(draft.con, "transaction")):
        return
    start = datetime.combine(draft.business_date, time()) - timedelta(span.days - 1)
    times = (batch.rows["ts"] for batch in batches if batch.load_type != "deletion")
    if count := sum(pc.sum(pc.less(each, start), min_count=0).as_py() for each in times):
        yield (
            f"{feed.name}: {count:,} rows are from before {start.date()}, so they are kept but not in the graph. "
            "To see them there, raise window_days in graph_types.csv."
        )
