"""Turns a bank's daily extracts and public lists into an investigation graph."""
