"""Measures a ruleset's published matches, and the entities, against labels."""

from dataclasses import dataclass
from pathlib import Path

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.evaluation.accuracy import Accuracy
from fincrime_graph.resolve.evaluation.labels import Labels, read_labels
from fincrime_graph.sql import literal

# A learned score is a probability, and most of them are close to 1.
_THRESHOLDS = (*(step / 20 for step in range(20)), 0.98, 0.99, 0.999)


@dataclass(frozen=True)
class Outcome:
    """What a rule for accepting matches gives. The two counts are of all matches, labelled or not."""

    accuracy: Accuracy
    accepted: int
    to_review: int


@dataclass(frozen=True)
class Report:
    ruleset: str
    auto_threshold: float
    by_threshold: dict[float, Outcome]
    as_routed: Outcome
    # Every published match, whatever its route.
    scored: Accuracy
    # None for a ruleset that links nodes and does not merge them.
    entities: Accuracy | None


def evaluate(con: DuckDBPyConnection, path: Path, ruleset: str) -> Report:
    columns = "ruleset, source_type, target_type, review_threshold::double, auto_threshold::double"
    rulesets = {name: row for name, *row in con.sql(f"select {columns} from config.rulesets").fetchall()}
    if ruleset not in rulesets:
        raise Refusal(f"There is no ruleset {ruleset}. Choose from {', '.join(sorted(rulesets))}.")
    source_type, target_type, review, auto = rulesets[ruleset]
    labels = read_labels(con, path, source_type, target_type)
    if not labels.true_pairs:
        raise Refusal(f"{path.name} has no true pair, so recall cannot be measured. Label some matches too.")
    matches = f"""select least(left_key, right_key) as left_key, greatest(left_key, right_key) as right_key,
            score, route
        from matching.matches
        where ruleset = {literal(ruleset)}"""
    con.execute(
        f"create or replace temp table judged as select score, route, is_match from ({labels.judge(matches)})"
    )
    thresholds = sorted({review, auto, *(threshold for threshold in _THRESHOLDS if threshold > review)})
    return Report(
        ruleset,
        auto,
        by_threshold={value: _outcome(labels, f"score >= '{value}'::double") for value in thresholds},
        as_routed=_outcome(labels, "route = 'auto'"),
        scored=_outcome(labels, "true").accuracy,
        entities=labels.entities() if source_type == target_type == "customer" else None,
    )


def _outcome(labels: Labels, accepts: str) -> Outcome:
    [(predicted, correct, accepted, to_review)] = labels.con.sql(
        f"""select
            count(is_match) filter (accepted),
            count(*) filter (accepted and is_match),
            count(*) filter (accepted),
            count(*) filter (not accepted)
        from (select is_match, {accepts} as accepted from judged)"""
    ).fetchall()
    return Outcome(Accuracy(predicted, labels.true_pairs, correct), accepted, to_review)
