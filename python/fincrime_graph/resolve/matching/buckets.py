"""Work in buckets: Arrow tables that hold all that a kernel needs, so that any machine can run it.

One machine needs no buckets. It calls the functions that the kernels call, on its arrays as they lie.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.matching.arrays import Array, firsts

Bucket = Sequence[pa.Table]
# It takes a bucket's tables, and must survive pickling.
Kernel = Callable[..., Bucket]
# It gives each bucket's result, in their order, as `itertools.starmap` does in process.
Runner = Callable[[Kernel, Iterable[Bucket]], Iterator[Bucket]]


def arrays_of(table: pa.Table) -> list[Array]:
    return [column.to_numpy() for column in table.columns]


def rows_by(numbers: Array) -> list[Array]:
    """The rows that have each of these small numbers, in their order."""
    order = np.argsort(numbers.astype(np.uint16), kind="stable")
    return np.split(order, np.flatnonzero(firsts(numbers[order])))[1:]


def renumbered(*records: Array) -> tuple[Array, list[Array]]:
    """The distinct records in order, and each array as positions among them."""
    used, positions = np.unique(np.concatenate(records), return_inverse=True)
    return used, np.split(positions.astype(np.int32), np.cumsum([len(each) for each in records])[:-1])
