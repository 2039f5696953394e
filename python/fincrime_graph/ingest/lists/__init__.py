"""Sanctions and other watch lists: their publishers' file formats, and the entries that they describe."""
