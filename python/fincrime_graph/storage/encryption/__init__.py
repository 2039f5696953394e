"""Encryption at rest: keys, which of them open a warehouse, and moving a warehouse to another."""
