"""Finds the learned rule's candidates in buckets: first by key, and then the crowds by their further attributes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.learned.blocks import NEIGHBOURS, Blocking, neighbours
from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.matching.arrays import Array, repeated
from fincrime_graph.resolve.matching.buckets import Bucket, Runner, arrays_of, rows_by
from fincrime_graph.resolve.matching.hashes import mix
from fincrime_graph.tuning import chunks

BUCKET_ENTRIES = 1_000_000
# A key is hot if more than _HOT entries have it, counting only every SAMPLE_STEP-th.
SAMPLE_STEP, _HOT = 64, 16


def pairs_in_buckets(
    runner: Runner, blocking: Blocking, keys: Sequence[tuple[list[Held], list[Array]]]
) -> list[tuple[Array, Array]]:
    """For keys with their refiners: pairs, and records of blocks that were too large."""
    crowds: list[list[Array]] = [[] for _ in keys]
    key_of_bucket: list[int] = []

    def by_block() -> Iterator[Bucket]:
        for number, (key, _) in enumerate(keys):
            entries = blocking.entries(key)
            # The sample alone shows that such a block is too large, so it need not be brought together.
            hot = _is_hot(blocking.blocks(entries), max(blocking.largest, _HOT))
            crowds[number].append(entries[hot])
            entries = entries[~hot]
            for rows in _by_hash(blocking.blocks(entries)):
                key_of_bucket.append(number)
                yield [pa.table({"entry": entries[rows]})]

    def by_group() -> Iterator[Bucket]:
        for crowd, (_, refiners) in zip(crowds, keys, strict=True):
            refined = blocking.refined(np.sort(np.concatenate(crowd)), refiners)
            groups, records = map(np.concatenate, zip(*refined, strict=True))
            for rows in _with_neighbours(groups):
                yield [pa.table({"group": groups[rows], "record": records[rows]})]

    found, nobody = [], np.zeros(0, np.int32)
    for bucket, (pairs, crowd) in enumerate(runner(partial(block_kernel, blocking), by_block())):
        found.append((pairs[0].to_numpy(), nobody))
        crowds[key_of_bucket[bucket]].append(crowd[0].to_numpy())
    found += [(pairs[0].to_numpy(), nobody) for (pairs,) in runner(neighbour_kernel, by_group())]
    return found + [(nobody, blocking.records(np.concatenate(crowd))) for crowd in crowds]


def block_kernel(blocking: Blocking, entries: pa.Table) -> Bucket:
    pairs, crowd = blocking.pairs(*arrays_of(entries))
    return pa.table({"pair": pairs}), pa.table({"entry": crowd})


def neighbour_kernel(members: pa.Table) -> Bucket:
    return [pa.table({"pair": neighbours(*arrays_of(members))})]


def _is_hot(keys: Array, most: int) -> Array:
    return np.isin(keys, repeated(keys[::SAMPLE_STEP], most))


def _by_hash(keys: Array) -> list[Array]:
    return rows_by(mix(keys.astype(np.uint64)) % len(chunks(len(keys), BUCKET_ENTRIES)))


def _with_neighbours(groups: Array) -> Iterator[Array]:
    """Rows by their group. Hot groups are cut into pieces, which overlap so that no neighbours are parted."""
    hot = _is_hot(groups, _HOT)
    usual, crowded = np.flatnonzero(~hot), np.flatnonzero(hot)
    yield from (usual[rows] for rows in _by_hash(groups[usual]))
    crowded = crowded[np.argsort(groups[crowded], kind="stable")]
    for piece in chunks(len(crowded), BUCKET_ENTRIES) if len(crowded) else ():
        yield crowded[piece.start : piece.stop + NEIGHBOURS]
