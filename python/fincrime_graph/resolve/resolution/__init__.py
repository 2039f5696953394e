"""Joins party records into entities."""
