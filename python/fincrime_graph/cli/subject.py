"""`fcg subject`: what is held on a person."""

import typer

from fincrime_graph.cli import inventory, rights

app = typer.Typer(help="Find, report and erase what is held on a person.", no_args_is_help=True)
app.command()(inventory.inventory)
for command in (rights.report, rights.erase, rights.expire, rights.hold, rights.release, rights.holds):
    app.command()(command)
