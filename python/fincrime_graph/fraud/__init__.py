"""A fraud score for every transaction. See docs/scoring.md."""

from fincrime_graph.fraud.scorer import SCORES, Scorer, open_scorer

__all__ = ["SCORES", "Scorer", "open_scorer"]
