"""One `dbt run`: what happens before the first model, in each model, and after the last."""

from fincrime_graph.run.state import Run, active

__all__ = ["Run", "active"]
