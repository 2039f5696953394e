"""Runs the published date again on a private copy, to check it (`verify`) or to try other seeds (`preview`)."""
