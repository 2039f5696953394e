"""Gives groups of records lasting ids, golden records and a place in the graph."""
