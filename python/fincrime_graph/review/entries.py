"""Decisions as the ledger holds them."""


def subjects(left_type: str, left_key: str, right_type: str, right_key: str) -> list[str]:
    """The keys that a pair is found by. A list entry can have any number of hits, so it is not one."""
    return [left_key, right_key] if left_type == right_type else [left_key]
