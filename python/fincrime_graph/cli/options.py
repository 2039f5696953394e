"""Options that several commands share."""

from datetime import date
from typing import Annotated, Any

import typer

from fincrime_graph.cli.formats import Format
from fincrime_graph.dates import business_date


def dated(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="DATE", parser=business_date, help=help)


AsOf = Annotated[date | None, dated("Read as of this business date.")]
Output = Annotated[Format, typer.Option(case_sensitive=False)]
Reader = Annotated[
    str | None,
    typer.Option("--user", metavar="NAME", help="Show what this user may see. Without it, everything."),
]
Recipient = Annotated[str, typer.Option(metavar="NAME", help="Who receives this, for privacy.sharing.")]
