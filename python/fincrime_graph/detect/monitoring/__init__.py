"""Monitoring rules: one SQL file each, for the daily run, the stream and back-tests."""
