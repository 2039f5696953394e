"""`fcg subject inventory`."""

import sys

from fincrime_graph import places
from fincrime_graph.cells import write_csv
from fincrime_graph.cli.options import Reader, Recipient
from fincrime_graph.errors import Refusal


def inventory(user: Reader = None, recipient: Recipient = "Data protection office") -> None:
    """List, as TSV, the documents that hold each customer's data and what was found in them."""
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.privacy.discovery.inventory import READS, inventory
    from fincrime_graph.privacy.discovery.tables import FILES
    from fincrime_graph.privacy.lineage.sharing import record_export

    with reading(places.warehouse(), user, "subject inventory", tables=f"{READS}, {FILES}") as read:
        if FILES not in read.session.manifest.tables:
            raise Refusal("No run has looked for documents yet. Run a business date first.")
        rows = inventory(read.con)
        keys = [key for (key,) in rows.select("record_key").distinct().fetchall()]
        record_export(read, recipient, "data_protection", keys)
        read.entry.rows = write_csv(rows, sys.stdout, tabs=True)
        if not read.session.is_restricted:
            ((unread,),) = read.con.sql(f"select count(*) from {FILES} where status <> 'scanned'").fetchall()
            if unread:
                print(f"{unread:,} documents were not read in full. {FILES} lists them.", file=sys.stderr)
