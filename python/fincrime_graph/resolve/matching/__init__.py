"""Scores pairs of nodes under the rulesets of the seed tables."""
