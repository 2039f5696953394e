"""`fcg subject`: what is held on a person."""

import typer

app = typer.Typer(help="Find, report and erase what is held on a person.", no_args_is_help=True)
