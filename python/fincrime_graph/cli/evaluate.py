"""`fcg evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fincrime_graph import places
from fincrime_graph.cli.formats import Format, print_records
from fincrime_graph.cli.options import Reader
from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    from fincrime_graph.resolve.evaluation.accuracy import Accuracy
    from fincrime_graph.resolve.evaluation.report import Outcome


def evaluate(
    labels: Annotated[
        Path, typer.Argument(help="A CSV file of record_key, party_id or of left_key, right_key, is_match.")
    ],
    ruleset: Annotated[str, typer.Option(metavar="NAME")] = "customer_customer",
    plot: Annotated[Path | None, typer.Option(metavar="FILE.svg", help="Also draw the table.")] = None,
    user: Reader = None,
) -> None:
    """Measure precision, recall and review load by threshold against your own labels."""
    from fincrime_graph.privacy.access import reading
    from fincrime_graph.resolve.evaluation.plot import svg
    from fincrime_graph.resolve.evaluation.report import evaluate

    if plot and plot.suffix.lower() != ".svg":
        raise Refusal(f"The plot is an SVG file, and {plot.name} is not named as one. End its name in .svg.")
    with reading(places.warehouse(), user, "evaluate", f"{labels} {ruleset}", tables=None) as read:
        nodes = [name for name, table in read.session.manifest.tables.items() if table.element == "node"]
        read.session.show(" ".join([*nodes, "config.rulesets matching.matches resolution.entity_members"]))
        report = evaluate(read.con, labels, ruleset)
        rows = [
            _row(f"{threshold:g}{' (in use)' if threshold == report.auto_threshold else ''}", outcome)
            for threshold, outcome in report.by_threshold.items()
        ]
        rows.append(_row("as routed", report.as_routed))
        read.entry.rows = print_records(rows, Format.table, f"{ruleset} by automatic threshold")
    scored = report.scored
    print(f"{scored.correct:,} of {scored.true:,} true pairs ({scored.recall:.2%}) have a published score.")
    if report.entities:
        print(f"Entities: {_summary(report.entities)}.")
    if plot:
        plot.write_text(svg(report), encoding="utf-8")
        print(f"Wrote {plot}.")


def _row(threshold: str, outcome: "Outcome") -> dict[str, object]:
    accuracy = outcome.accuracy
    return {
        "threshold": threshold,
        "precision": _rate(accuracy.precision),
        "recall": _rate(accuracy.recall),
        "F1": _rate(accuracy.f1),
        "false": accuracy.predicted - accuracy.correct,
        "missed": accuracy.true - accuracy.correct,
        "accepted": outcome.accepted,
        "to review": outcome.to_review,
    }


def _summary(accuracy: "Accuracy") -> str:
    return f"precision {_rate(accuracy.precision)}, recall {_rate(accuracy.recall)}, F1 {_rate(accuracy.f1)}"


def _rate(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"
