"""Imports a source's tables from its database."""
