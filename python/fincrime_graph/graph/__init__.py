"""Turns an analyst's query into a node or edge type: checks, ids, deltas and windows."""
