"""Reviewers' decisions: how they are made, kept in the ledger, and applied to matches and hits."""
