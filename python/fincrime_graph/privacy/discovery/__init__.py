"""Finds personal data in unstructured files, and says whose it is."""
