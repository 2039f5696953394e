"""What to tell a user who lacks an optional part."""

import shlex

from fincrime_graph.errors import Refusal


def missing_extra(work: str, extra: str) -> Refusal:
    """It names the packages, since `fincrime-graph[extra]` is found only from where the library came."""
    from importlib.metadata import requires

    marked = (each.partition(";") for each in requires("fincrime-graph") or [])
    wanted = [package.strip() for package, _, marker in marked if marker.split()[-1:] == [repr(extra)]]
    return Refusal(f"{work} needs the extra `{extra}`. Install it with: pip install {shlex.join(wanted)}")
