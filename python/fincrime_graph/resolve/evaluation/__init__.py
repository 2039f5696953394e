"""Measures matches and entities against labels."""
