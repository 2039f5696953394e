"""Pairwise precision and recall."""

from dataclasses import dataclass

from duckdb import DuckDBPyRelation


@dataclass(frozen=True)
class Accuracy:
    """Counts of pairs: those called a match, those that are one, and those that are both."""

    predicted: float
    true: float
    correct: float

    @property
    def precision(self) -> float | None:
        return self.correct / self.predicted if self.predicted else None

    @property
    def recall(self) -> float | None:
        return self.correct / self.true if self.true else None

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.predicted + self.true) if self.predicted + self.true else 1.0


def cluster_accuracy(records: DuckDBPyRelation, part: str = "true") -> Accuracy:
    """Compare `entity_id` with `party_id`, given one row per record, without listing the pairs.

    `part` is a SQL predicate on the records. Each of them holds half of each of its pairs, so the parts
    add up to the whole, and a false pair across two parts counts against both.
    """
    shares = records.select(
        f"""{part} as counted,
        count(*) over (partition by entity_id) - 1 as predicted,
        count(*) over (partition by party_id) - 1 as actual,
        count(*) over (partition by entity_id, party_id) - 1 as correct"""
    )
    [counts] = shares.filter("counted").sum("predicted, actual, correct").fetchall()
    return Accuracy(*((count or 0) / 2 for count in counts))
