"""Options that several commands share."""

from typing import Annotated

import typer

Reader = Annotated[
    str | None,
    typer.Option("--user", metavar="NAME", help="Show what this user may see. Without it, everything."),
]
Recipient = Annotated[str, typer.Option(metavar="NAME", help="Who receives this, for privacy.sharing.")]
