"""`fcg rules`."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import Output, Reader, dated
from fincrime_graph.errors import Refusal

app = typer.Typer(help="Check and back-test monitoring rules.", no_args_is_help=True)


@app.command()
def check() -> None:
    """List the rules of models/monitoring/, or say why one cannot be streamed."""
    import duckdb

    from fincrime_graph import places
    from fincrime_graph.detect.monitoring.rules import prepare, read_rules

    rules = read_rules(Path())
    with duckdb.connect() as con:
        prepare(con, Path(), places.warehouse(), rules)
    for rule in rules:
        when = "at once" if rule.is_eager else "once the lateness has passed"
        print(
            f"{rule.name}: looks back {rule.look_back} on one {rule.key}; the stream sends its alerts {when}."
        )


@app.command()
def backtest(
    rule: Annotated[str, typer.Argument(help="The name of a file in models/monitoring/.")],
    first: Annotated[date | None, dated("The first day of alerts.", "--from")] = None,
    last: Annotated[date | None, dated("The last.", "--to")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=NUMBER", help="Try another value of a setting.")
    ] = None,
    alerts: Annotated[
        bool, typer.Option("--alerts", help="List the alerts, and not their counts by day.")
    ] = False,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Apply a rule, as its file is now, to the published transactions. Nothing is stored."""
    from fincrime_graph import places
    from fincrime_graph.detect.monitoring import backtest
    from fincrime_graph.privacy.access import reading

    if first and last and first > last:
        raise Refusal(f"--from {first} is after --to {last}. Swap them.")
    given = {name: value for name, _, value in (each.partition("=") for each in settings or [])}
    about = rule.encode(errors="replace").decode()
    with reading(places.warehouse(), user, "rules backtest", about, tables=None) as read:
        backtest.backtest(read.session, Path(), rule.removesuffix(".sql"), given, first, last)
        read.entry.rows = PRINTERS[format](read.con.sql(backtest.ALERTS if alerts else backtest.BY_DAY))
