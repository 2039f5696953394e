"""Screens parties against lists."""
