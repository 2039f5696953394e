"""Paths, neighbourhoods and metrics. See docs/reference/queries.md."""
