"""Pairs and scores a weighted ruleset's records in buckets, each with the normalised values of its own records."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from fincrime_graph.resolve.matching.arrays import Array, Lists, batches
from fincrime_graph.resolve.matching.blocks import Groups
from fincrime_graph.resolve.matching.buckets import Bucket, arrays_of, renumbered
from fincrime_graph.resolve.matching.compare import Comparer
from fincrime_graph.resolve.matching.hashes import hashed
from fincrime_graph.resolve.matching.judging import Judging
from fincrime_graph.resolve.matching.pairing import Pairing
from fincrime_graph.resolve.matching.records import Attribute
from fincrime_graph.resolve.matching.rulesets import Comparison, Rule, Ruleset
from fincrime_graph.resolve.matching.weighted import sifted
from fincrime_graph.tuning import chunks

# A bucket's load is its pairs, and so many more for each record of a block, whose values go with it.
BUCKET_LOAD, _RECORD_LOAD = 2_000_000, 10


def block_buckets(
    pairing: Pairing, number: int, rule: Rule, found: Iterable[Groups], changed: Array | None
) -> Iterator[Bucket]:
    """The blocks of a ruleset's rule of this number. None is past max_block_pairs, so no key is hot."""
    groups = Groups.joined(list(found), pairing.symmetric)
    # Two similar records share many keys, and are then sent once.
    groups = groups.take(np.argsort(groups.records[groups.starts], kind="stable"))
    load = groups.pair_counts + groups.sizes * _RECORD_LOAD
    for batch in batches(load, chunks(int(load.sum()), BUCKET_LOAD)[0].stop):
        part = groups.take(batch)
        records, (members,) = renumbered(part.members())
        marks = np.ones(len(records), bool) if changed is None else changed[records]
        yield [
            pa.table({"rule": [number]}),
            pa.table({"size": part.sizes, "sources": part.sources}),
            pa.table({"member": members}),
            pa.table({"record": records, "changed": marks}),
            _values(pairing, rule.deciding, records),
        ]


def sift_kernel(
    ruleset: Ruleset, rule: pa.Table, blocks: pa.Table, members: pa.Table, records: pa.Table, values: pa.Table
) -> Bucket:
    chosen, (sizes, sources) = ruleset.rules[rule[0][0].as_py()], arrays_of(blocks)
    groups = Groups(members[0].to_numpy(), np.cumsum(sizes) - sizes, sizes, sources, ruleset.symmetric)
    comparers = [Comparer(each, _attribute(values, each)) for each in chosen.deciding]
    numbers, changed = arrays_of(records)
    left, right = sifted(ruleset, chosen, comparers, [groups], changed)
    return [pa.table({"left": numbers[left], "right": numbers[right]})]


def pair_bucket(ruleset: Ruleset, pairing: Pairing, left: Array, right: Array, pairs: Array) -> Bucket:
    records, (ours, theirs) = renumbered(left, right)
    comparisons = [each for rule in ruleset.rules for each in rule.comparisons]
    return pa.table({"left": ours, "right": theirs, "pair": pairs}), _values(pairing, comparisons, records)


def judge_kernel(ruleset: Ruleset, pairs: pa.Table, values: pa.Table) -> Bucket:
    return [Judging(ruleset, lambda each: _attribute(values, each)).judged(*arrays_of(pairs))]


def _values(pairing: Pairing, comparisons: Iterable[Comparison], records: Array) -> pa.Table:
    columns = {}
    for name, each in {repr(each.reads): each for each in comparisons}.items():
        attribute = pairing.attribute(each)
        owners, codes = attribute.codes.expand(records)
        offsets = Lists.of(owners, codes, len(records)).offsets
        columns[name] = pa.ListArray.from_arrays(offsets, attribute.values.take(codes))
    return pa.table(columns)


def _attribute(values: pa.Table, each: Comparison) -> Attribute:
    lists = values[repr(each.reads)].combine_chunks()
    encoded = lists.values.dictionary_encode()
    codes = Lists(lists.offsets.to_numpy(), encoded.indices.to_numpy())
    return Attribute(encoded.dictionary, hashed(encoded.dictionary), codes)
