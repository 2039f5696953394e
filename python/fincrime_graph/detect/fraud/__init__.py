"""A fraud score for every transaction. See docs/reference/fraud-scores.md."""

from fincrime_graph.detect.fraud.scorer import SCORES, Scorer, open_scorer

__all__ = ["SCORES", "Scorer", "open_scorer"]
