"""What a worker does with a bucket."""

import pickle
import traceback
import zlib
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa

from fincrime_graph.digest import library_digest
from fincrime_graph.resolve.matching.buckets import Kernel
from fincrime_graph.resolve.spark.pages import from_pages, to_pages

# A score can depend on the version of each.
_PACKAGES = ("anyascii", "nicknames", "numpy", "pyarrow", "rapidfuzz")


class WorkerFault(Exception):
    """Its text is ours and quotes no data, so it may stand in Spark's logs and in a refusal."""


@cache
def versions() -> dict[str, str]:
    code = library_digest()
    return {"fincrime-graph": f"with the code {code[:12]}"} | {name: version(name) for name in _PACKAGES}


def task(kernel: Kernel) -> Callable[[pa.Table], pa.Table]:
    """The function for `applyInArrow`. The kernel stays pickled until the worker's library is known to be ours."""
    expected, pickled = versions(), zlib.compress(pickle.dumps(kernel), 1)
    return lambda pages: work(expected, pickled, pages)


def work(expected: dict[str, str], kernel: bytes, pages: pa.Table) -> pa.Table:
    for name, found in versions().items():
        if found != expected.get(name):
            raise WorkerFault(f"a worker has {name} {found}, and this machine has it {expected.get(name)}")
    try:
        (bucket,) = from_pages(pages)
        return to_pages(pages["bucket"][0].as_py(), pickle.loads(zlib.decompress(kernel))(*bucket))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        fault = f"{type(error).__name__} on a worker, at {Path(place.filename).name}:{place.lineno}"
    # Raised out here, it has no link to the first error, whose text may quote a value.
    raise WorkerFault(fault)
