"""Turns the files that have landed into typed, versioned tables."""
