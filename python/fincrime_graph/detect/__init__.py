"""Suspicious transactions: rules and fraud scores, by date and on the stream."""
