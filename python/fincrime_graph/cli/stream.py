"""`fcg stream`: the rules and the fraud model on transactions as they come."""

import typer

app = typer.Typer(help="Apply the rules and the fraud model to a stream.", no_args_is_help=True)
