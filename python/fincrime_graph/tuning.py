"""Settings that trade time for memory and cores, and change no result."""

import os

from fincrime_graph.errors import Refusal


def threads() -> int | None:
    """None leaves each library to use every core that it may."""
    return _count("FCG_THREADS", 1_024)


def chunks(count: int, most: int) -> list[slice]:
    """`count` rows in slices of at most `most`: at least one, and FCG_CHUNKS if there are rows enough."""
    size = max(1, min(most, -(-count // (_count("FCG_CHUNKS", 10_000) or 1))))
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def _count(variable: str, most: int) -> int | None:
    if not (text := os.environ.get(variable, "").strip()):
        return None
    if not (text.isdecimal() and 1 <= int(text) <= most):
        raise Refusal(f"{variable} is {text}. Give a whole number from 1 to {most:,}, or leave it unset.")
    return int(text)
