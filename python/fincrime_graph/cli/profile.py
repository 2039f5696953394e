"""`fcg profile`: what an unfamiliar extract holds, and the seed rows that load it."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fincrime_graph.cells import printable
from fincrime_graph.errors import Refusal


def profile(
    file: Annotated[Path, typer.Argument(help="A .csv, .csv.gz or .parquet file.")],
    table: Annotated[str | None, typer.Option(metavar="NAME", help="The input table that it is.")] = None,
    source: Annotated[str | None, typer.Option(metavar="NAME", help="Who sends it, if not bank.")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="COLUMN=HEADER", help="Map a column. With no header, leave it empty."),
    ] = None,
    dates: Annotated[
        Literal["day-first", "month-first", "year-first"] | None, typer.Option(help="The order of its dates.")
    ] = None,
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="Its decimal mark.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1252.")] = None,
    time_zone: Annotated[str | None, typer.Option(metavar="NAME", help="Of times with no offset.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Add the rows to the project's seeds.")] = False,
    format: Annotated[Literal["table", "json"], typer.Option(case_sensitive=False)] = "table",
) -> None:
    """Propose the seed rows for an extract, show its suspect values, and forecast its cost."""
    import json
    from dataclasses import asdict

    import duckdb

    from fincrime_graph import progress
    from fincrime_graph.ingest.profile import printing, report
    from fincrime_graph.ingest.profile.proposal import Answers
    from fincrime_graph.ingest.profile.seeds import Seeds
    from fincrime_graph.project.layers import check_project

    if write:
        check_project(Path())
    if any("=" not in column for column in columns or []):
        raise Refusal("Give --map as COLUMN=HEADER, such as customer_id=CIF_NO.")
    said = {name.strip(): cell.strip() for name, _, cell in (each.partition("=") for each in columns or [])}
    answers = Answers(table, source, said, encoding, dates, decimal, time_zone)
    with duckdb.connect() as con:
        seeds = Seeds(Path(), con)
        try:
            found = report.profile(file, answers, seeds)
        except Refusal as problem:
            raise Refusal(printable(str(problem))) from None
    progress.end()
    lines = [json.dumps(asdict(found), indent=2)] if format == "json" else printing.lines(found, seeds)
    # A seed's separator may be a tab.
    print("\t".join(map(printable, "\n".join(lines).split("\t"))))
    if write and found.questions:
        raise Refusal("Nothing was written. Answer what is still to settle, and try again.")
    if write and found.seed_rows:
        seeds.write(found.seed_rows)
        typer.echo(f"Written to {', '.join(map(seeds.file, found.seed_rows))}. Next: fcg check", err=True)
