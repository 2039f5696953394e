"""Measures how far today's records have moved from those that a model was trained on."""

from dataclasses import dataclass

from fincrime_graph.resolve.learned.model import Model

# A count or the share merged has drifted when it has doubled or halved; a fill rate, when it has moved this far.
FACTOR = 2
FILL_RATE = 0.15
# Among few merged records, doubling means little.
LEAST_MERGED_SHARE = 0.02


@dataclass(frozen=True)
class Measure:
    measure: str
    trained: float
    observed: float
    drifted: bool

    def __str__(self) -> str:
        style = ",.0f" if self.measure == "records" else ".0%"
        return f"{self.measure} {self.trained:{style}} to {self.observed:{style}}"


def measures(
    model: Model, trained_share: float, records: int, merged_share: float, filled: dict[str, float]
) -> list[Measure]:
    merged = _far(trained_share, merged_share) and abs(trained_share - merged_share) >= LEAST_MERGED_SHARE
    return [
        Measure("records", model.records, records, _far(model.records, records)),
        Measure("share merged", trained_share, merged_share, merged),
        *(
            Measure(f"{name} filled", then, filled[name], abs(filled[name] - then) >= FILL_RATE)
            for name, then in model.filled.items()
        ),
    ]


def _far(then: float, now: float) -> bool:
    return max(then, now) >= FACTOR * min(then, now)
