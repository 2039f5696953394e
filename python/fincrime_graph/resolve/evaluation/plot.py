"""Draws a report as SVG."""

import math
from dataclasses import dataclass

from jinja2 import Environment, PackageLoader

from fincrime_graph.resolve.evaluation.report import Report


@dataclass(frozen=True)
class Panel:
    """Axis labels from the bottom up, and each line's height (0 to 1, or None) at each threshold."""

    title: str
    ticks: list[str]
    lines: dict[str, list[float | None]]


def svg(report: Report) -> str:
    templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    return templates.get_template("plot.svg.jinja").render(
        report=report, panels=[_rates(report), _load(report)]
    )


def _rates(report: Report) -> Panel:
    accuracies = [outcome.accuracy for outcome in report.by_threshold.values()]
    rates = {"precision": [a.precision for a in accuracies], "recall": [a.recall for a in accuracies]}
    lowest = min(rate for line in rates.values() for rate in line if rate is not None)
    span = next(span for span in (0.05, 0.1, 0.25, 0.5, 1) if 1 - span <= lowest)
    return Panel(
        "Labelled pairs",
        [f"{1 - span + span * tick / 5:.0%}" for tick in range(6)],
        {
            name: [None if rate is None else 1 - (1 - rate) / span for rate in line]
            for name, line in rates.items()
        },
    )


def _load(report: Report) -> Panel:
    loads = [outcome.to_review for outcome in report.by_threshold.values()]
    least_step = max(max(loads) / 5, 1)
    unit = 10 ** math.floor(math.log10(least_step))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= least_step)
    return Panel(
        "All matches",
        [f"{step * tick:,}" for tick in range(6)],
        {"to review": [load / (5 * step) for load in loads]},
    )
