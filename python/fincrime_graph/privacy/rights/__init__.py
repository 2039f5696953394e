"""A person's rights: the report of what is held on them, and its erasure. See docs/reference/rights.md."""
