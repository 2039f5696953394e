"""Finds the accounts on whose rows a rule fails, so that it can go on for all others."""

from collections import deque
from collections.abc import Callable

import numpy as np

from fincrime_graph.detect.stream.recent import Hashes

# Enough for three among a thousand accounts. A rule that fails on most rows must not take the stream's time.
MOST_TRIES = 64


def culprits(accounts: Hashes, fails_on: Callable[[Hashes], bool]) -> Hashes:
    """The rule is known to fail on all of them together. What is unsettled after the last try counts as failing."""
    failing, found, tries = deque([accounts]), [accounts[:0]], 0
    while failing and tries < MOST_TRIES:
        if len(group := failing.popleft()) <= 1:
            found.append(group)
            continue
        tries += 2
        # Where neither half fails, it takes rows of both.
        if halves := [half for half in np.array_split(group, 2) if fails_on(half)]:
            failing += halves
        else:
            found.append(group)
    return np.concatenate([*found, *failing])
