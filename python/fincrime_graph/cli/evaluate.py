"""`fcg evaluate`."""

from pathlib import Path

import pyarrow as pa

from fincrime_graph import places
from fincrime_graph.cli.formats import print_table
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import reading
from fincrime_graph.resolve.evaluation.accuracy import Accuracy
from fincrime_graph.resolve.evaluation.plot import svg
from fincrime_graph.resolve.evaluation.report import Outcome, evaluate


def print_evaluation(labels: Path, ruleset: str, plot: Path | None, user: str | None) -> None:
    if plot and plot.suffix.lower() != ".svg":
        raise Refusal(f"The plot is an SVG file, and {plot.name} is not named as one. End its name in .svg.")
    with reading(places.warehouse(), user, "evaluate", f"{labels} {ruleset}") as read:
        report = evaluate(read.con, labels, ruleset)
        rows = [
            _row(f"{threshold:g}{' (in use)' if threshold == report.auto_threshold else ''}", outcome)
            for threshold, outcome in report.by_threshold.items()
        ]
        table = pa.Table.from_pylist([*rows, _row("as routed", report.as_routed)])
        read.entry.rows = print_table(read.con.from_arrow(table), f"{ruleset} by automatic threshold")
    scored = report.scored
    print(f"{scored.correct:,} of {scored.true:,} true pairs ({scored.recall:.2%}) have a published score.")
    if report.entities:
        print(f"Entities: {_summary(report.entities)}.")
    if plot:
        plot.write_text(svg(report), encoding="utf-8")
        print(f"Wrote {plot}.")


def _row(threshold: str, outcome: Outcome) -> dict[str, object]:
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


def _summary(accuracy: Accuracy) -> str:
    return f"precision {_rate(accuracy.precision)}, recall {_rate(accuracy.recall)}, F1 {_rate(accuracy.f1)}"


def _rate(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.4f}"
