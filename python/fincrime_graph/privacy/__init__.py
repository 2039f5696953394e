"""Who may see a value, where it came from, and what its subject may ask."""
