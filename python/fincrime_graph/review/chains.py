"""Finds rejected pairs of customers that a chain of approvals joins."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator

# The two keys, whether they match, and what to call the decision.
Link = tuple[str, str, bool, str]
_Approvals = dict[str, list[tuple[str, str]]]


def contradictions(links: Iterable[Link]) -> Iterator[list[str]]:
    """For each such pair, its rejection and then the approvals of a shortest chain."""
    approvals: _Approvals = defaultdict(list)
    rejections = []
    for one, other, is_match, name in sorted(links):
        if is_match:
            approvals[one].append((other, name))
            approvals[other].append((one, name))
        else:
            rejections.append((one, other, name))
    roots: dict[str, str] = {}
    for one, other, name in rejections:
        if one not in roots:
            roots |= dict.fromkeys(_walk(approvals, one), one)
        if roots[one] == roots.get(other):
            steps, names = _walk(approvals, one), [name]
            while other != one:
                other, name = steps[other]
                names.append(name)
            yield list(dict.fromkeys(names))


def _walk(approvals: _Approvals, start: str) -> dict[str, tuple[str, str]]:
    """Each key that approvals reach, with the key and the approval that it was reached by."""
    steps, todo = {start: (start, "")}, deque([start])
    while todo:
        key = todo.popleft()
        for other, name in approvals.get(key, ()):
            if other not in steps:
                steps[other] = (key, name)
                todo.append(other)
    return steps
