"""Cypher on Ladybug, over the part of a user's graph that one query can touch. See docs/reference/queries.md."""

# Seconds.
TIMEOUT = 120.0
