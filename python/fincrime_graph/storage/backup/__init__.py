"""Copies of a warehouse that are taken while it is in use, and the way back from one."""
