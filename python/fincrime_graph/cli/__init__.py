"""The `fcg` command. Each command imports what it needs when it runs, so that starting is quick."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph.cli import (
    access,
    ask,
    backup,
    cypher,
    export,
    history,
    imports,
    key,
    network,
    provenance,
    review,
    rules,
    serve,
    stream,
    subject,
    trial,
)
from fincrime_graph.cli.formats import Format
from fincrime_graph.cli.options import Reader
from fincrime_graph.dates import business_date
from fincrime_graph.errors import Refusal, describe_failure

app = typer.Typer(
    help="Builds and reads an investigation graph. Input is in FCG_LANDING, results are in FCG_WAREHOUSE.",
    no_args_is_help=True,
    add_completion=False,
    # A rich traceback would print the values of variables.
    pretty_exceptions_enable=False,
)
app.add_typer(review.app, name="review")
app.add_typer(imports.app, name="import")
app.add_typer(key.app, name="key")
app.add_typer(subject.app, name="subject")
app.add_typer(rules.app, name="rules")
app.add_typer(stream.app, name="stream")
app.add_typer(serve.app, name="user")

Names = list[str] | None


@app.command()
def run(
    date: Annotated[str, typer.Argument(help="The business date, as 2024-01-02 or 20240102.")],
    to: Annotated[str | None, typer.Option(metavar="DATE", help="Run each date up to this one.")] = None,
    accept_drop: Annotated[Names, typer.Option(metavar="SOURCE.TABLE", help="Load a shrunken file.")] = None,
    accept_rejects: Annotated[
        Names, typer.Option(metavar="SOURCE.TABLE", help="Load despite rejects.")
    ] = None,
    skip_source: Annotated[Names, typer.Option(metavar="SOURCE", help="Leave it for a later run.")] = None,
    rewind: Annotated[bool, typer.Option("--rewind", help="Withdraw the dates after DATE.")] = False,
    skip_index: Annotated[bool, typer.Option("--skip-index", help="Leave matching for a later run.")] = False,
    rescan_documents: Annotated[
        bool,
        typer.Option("--rescan-documents", help="Read every document again, for newer customers' names."),
    ] = False,
    skip_reconciliation: Annotated[
        bool, typer.Option("--skip-reconciliation", help="Do not compare the index with its records.")
    ] = False,
) -> None:
    """Run `dbt run` for a date or a range of dates."""
    from fincrime_graph.cli.run import run_dates

    overrides = {"accept_drop": accept_drop, "accept_rejects": accept_rejects, "skip_source": skip_source}
    flags = {"rewind": rewind, "skip_index": skip_index, "skip_reconciliation": skip_reconciliation}
    flags["rescan_documents"] = rescan_documents
    first = business_date(date)
    run_dates(first, business_date(to) if to else first, {**overrides, **flags})


@app.command()
def query(
    sql: Annotated[str, typer.Argument(help="A DuckDB query, such as: select * from graph.nodes")],
    as_of: Annotated[str | None, typer.Option(metavar="DATE", help="Read as of this business date.")] = None,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.table,
    user: Reader = None,
) -> None:
    """Read published data."""
    from fincrime_graph.cli.query import print_query

    print_query(sql, business_date(as_of) if as_of else None, format, user)


@app.command()
def explain(
    one: Annotated[str, typer.Argument(metavar="KEY", help="A record key, such as bank:C001.")],
    other: Annotated[str, typer.Argument(metavar="KEY", help="Another.")],
    user: Reader = None,
) -> None:
    """Show why two records matched, or why they did not."""
    from fincrime_graph.cli.explain import print_explanation

    print_explanation(one.strip(), other.strip(), user)


@app.command()
def train(
    decisions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV file of left_key, right_key, is_match.")
    ] = None,
) -> None:
    """Train new models on the latest date, and publish that date again with them."""
    from fincrime_graph.cli.train import train_models

    train_models(decisions)


@app.command()
def evaluate(
    labels: Annotated[
        Path, typer.Argument(help="A CSV file of record_key, party_id or of left_key, right_key, is_match.")
    ],
    ruleset: Annotated[str, typer.Option(metavar="NAME")] = "customer_customer",
    plot: Annotated[Path | None, typer.Option(metavar="FILE.svg", help="Also draw the table.")] = None,
    user: Reader = None,
) -> None:
    """Measure precision, recall and review load by threshold against your own labels."""
    from fincrime_graph.cli.evaluate import print_evaluation

    print_evaluation(labels, ruleset, plot, user)


@app.command()
def demo(
    customers: Annotated[int, typer.Option(help="The size of the bank.")] = 2000,
    seed: Annotated[int, typer.Option(help="Another seed gives another bank.")] = 0,
) -> None:
    """Generate a bank, run three business dates and show what was found."""
    from fincrime_graph.cli.demo import run_demo

    run_demo(customers, seed)


app.command()(serve.serve)
app.command()(cypher.cypher)
app.command()(ask.ask)
app.command()(history.history)
app.command()(network.path)
app.command()(network.metrics)
app.command()(access.erase_queries)
app.command()(provenance.trace)
app.command()(provenance.sparql)
app.command()(export.export)
app.command()(trial.verify)
app.command()(trial.preview)
app.command()(backup.status)
app.command()(backup.backup)
app.command()(backup.restore)


def main() -> None:
    try:
        app()
    except (Refusal, OSError) as error:
        print(describe_failure(error), file=sys.stderr)
        sys.exit(1)
