"""Fraud rules and scores on a stream of transactions."""
