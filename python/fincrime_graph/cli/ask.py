"""`fcg ask`."""

from datetime import date
from typing import Annotated

import typer

from fincrime_graph.cli.formats import PRINTERS, Format
from fincrime_graph.cli.options import Output, Reader, dated
from fincrime_graph.errors import Refusal


def ask(
    question: Annotated[str | None, typer.Argument(help="Without it, the questions are listed.")] = None,
    key: Annotated[
        str | None, typer.Argument(help="Only rows about this record, account or entity, such as bank:C001.")
    ] = None,
    as_of: Annotated[date | None, dated("Ask as of this business date.")] = None,
    format: Output = Format.table,
    user: Reader = None,
) -> None:
    """Ask a ready question, such as sanctioned_ownership or round_trips."""
    import duckdb

    from fincrime_graph import places
    from fincrime_graph.explore import questions
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.sql import literals

    about = " ".join(filter(None, [question, key])).encode(errors="replace").decode()
    try:
        with reading(places.warehouse(), user, "ask", about, as_of, tables=None) as read:
            if question is not None:
                rows = questions.ask(read.session, question.replace("-", "_"), key)
            elif listed := questions.questions(read.session):
                values = ", ".join(f"({literals([each.name, each.description])})" for each in listed)
                rows = read.con.sql(f"from (values {values}) as listed (question, finds)")
            else:
                raise Refusal("No questions are published yet. Run the latest business date again.")
            read.entry.rows = PRINTERS[format](rows)
    except duckdb.Error as error:
        raise Refusal(str(error)) from None
