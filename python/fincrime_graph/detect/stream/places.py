"""Where an alert's transactions happened. It is stored with the alert, for the map, and never sent."""

import pyarrow as pa
import pyarrow.compute as pc

# The columns for an alert's own transaction, and for its related one if that is on the same account.
PLACES = {"transaction_id": ("lat", "lon"), "related_transaction_id": ("related_lat", "related_lon")}


def with_places(alerts: pa.Table, *events: pa.Table) -> pa.Table:
    accounts = pc.field("account_id").isin(alerts["account_id"].unique())
    columns = ["account_id", "transaction_id", "lat", "lon"]
    theirs = pa.concat_tables(each.select(columns) for each in events).filter(accounts)
    known = _keys(theirs, "transaction_id")
    for column, names in PLACES.items():
        rows = pc.index_in(_keys(alerts, column), known, skip_nulls=True)
        for name, values in zip(names, theirs.select(["lat", "lon"]).take(rows).columns, strict=True):
            alerts = alerts.append_column(name, values)
    return alerts


def _keys(rows: pa.Table, transaction: str) -> pa.Array:
    return pc.binary_join_element_wise(rows["account_id"], rows[transaction], "\x1f").combine_chunks()
