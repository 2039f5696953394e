"""`fcg train`."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import print_table
from fincrime_graph.cli.run import run_dates
from fincrime_graph.errors import Refusal

_IN_USE = """
    select * exclude (model) from matching.models
    qualify version = max(version) over (partition by pipeline, kind)
    order by pipeline, kind desc
"""


def train(
    decisions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file of left_key, right_key, is_match.")
    ] = None,
) -> None:
    """Train new models on the latest date, and publish that date again with them."""
    from fincrime_graph.resolve.resolution.run import read_decisions
    from fincrime_graph.storage.warehouse.folder import Folder
    from fincrime_graph.storage.warehouse.reader import connect

    warehouse = places.warehouse()
    with connect(warehouse) as con, Folder(warehouse).reading() as manifest:
        if not manifest.business_date:
            raise Refusal("Nothing is published, so there is nothing to train on. Run a business date first.")
        if decisions:
            # A faulty file is refused now, and not by a run that would be recorded as failed.
            read_decisions(con, decisions)
    day = date.fromisoformat(manifest.business_date)
    run_dates(day, day, {"train": True, "decisions": decisions and str(decisions.resolve())})
    with connect(warehouse) as con:
        print_table(con.sql(_IN_USE), "Models in use")
