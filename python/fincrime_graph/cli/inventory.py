"""`fcg subject inventory`."""

import sys

from fincrime_graph import places
from fincrime_graph.cli.formats import print_tsv
from fincrime_graph.cli.options import Reader
from fincrime_graph.errors import Refusal


def inventory(user: Reader = None) -> None:
    """List, as TSV, the documents that hold each customer's data and what was found in them."""
    from fincrime_graph.access import reading
    from fincrime_graph.discovery.inventory import READS, inventory
    from fincrime_graph.discovery.tables import FILES

    with reading(places.warehouse(), user, "subject inventory", tables=f"{READS}, {FILES}") as read:
        if FILES not in read.session.manifest.tables:
            raise Refusal("No run has looked for documents yet. Run a business date first.")
        read.entry.rows = print_tsv(inventory(read.con))
        if not read.session.is_restricted:
            ((unread,),) = read.con.sql(f"select count(*) from {FILES} where status <> 'scanned'").fetchall()
            if unread:
                print(f"{unread:,} documents were not read in full. {FILES} lists them.", file=sys.stderr)
