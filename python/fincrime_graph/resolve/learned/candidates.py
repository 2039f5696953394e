"""Chooses index keys that suit the data, and finds the pairs of records that share one."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from fincrime_graph.resolve.learned.blocks import Blocking, neighbours
from fincrime_graph.resolve.learned.kernels import pairs_in_buckets
from fincrime_graph.resolve.learned.terms import Terms
from fincrime_graph.resolve.learned.values import Held
from fincrime_graph.resolve.matching.arrays import Array, crossed, distinct, firsts, in_parallel, pack, unpack
from fincrime_graph.resolve.matching.buckets import Runner

# A key is a few *parts*, each an attribute or a loose form of one, such as `birth_date year`.
Key = list[str]

_SAMPLE, _TRIALS = 20_000, 6_000
_UNINDEXED = ("middle_name", "generation", "gender", "number", "legal_form", "organisation_name any word")
# These are all that some records of one party share, and may be filled only after the keys are chosen.
_ALWAYS = {
    "person": ("name", "identifier", "email", "phone"),
    "organisation": ("organisation_name", "identifier", "email", "phone"),
}
_REFINERS = ("birth_date", "given_name", "family_name", "organisation_name", "postcode", "address")


@dataclass(frozen=True)
class Candidates:
    left: Array
    right: Array
    refined_records: int

    def among(self, chosen: Array) -> "Candidates":
        """Those between marked records, which are numbered anew."""
        if chosen.all():
            return self
        kept, numbers = chosen[self.left] & chosen[self.right], np.cumsum(chosen, dtype=np.int32) - 1
        return Candidates(numbers[self.left[kept]], numbers[self.right[kept]], self.refined_records)


def key_parts(terms: Terms) -> dict[str, Held]:
    parts = {
        name: held for name, held in terms.parts.items() if len(held.lists.items) and name not in _UNINDEXED
    }
    if {"given_name", "family_name"} <= parts.keys():
        # The same for both orders of a name.
        given, family = parts["given_name"].first, parts["family_name"].first
        codes = np.where((given < 0) | (family < 0), -1, given // 2 + family // 2)
        parts["name"] = Held.of(np.arange(terms.count, dtype=np.int32), codes, terms.count)
    return parts


def pair_budget(records: int, population: int) -> float:
    """A small file can afford to look harder."""
    return records * (1.2 + min(500, 1_200_000 / population))


def largest_block(records: int) -> int:
    return max(5, 2_000_000 // records)


def choose_keys(terms: Terms, population: int) -> list[Key]:
    """Greedily, the keys that would find the most true pairs for their cost. `population` counts all kinds."""
    step = max(1, terms.count // _SAMPLE)
    values = {name: held.first[::step] for name, held in key_parts(terms).items()}
    agree = _trial_agreements(values)
    keys = [[name] for name in values] + [
        [one, other] for one, other in combinations(values, 2) if not _attributes(one) & _attributes(other)
    ]
    costs, finds = [], []
    for key in keys:
        pairs, usable = _block_sizes([values[part] for part in key], step)
        # Sorting the records by a key costs about as much as comparing a pair for one in thirty of them.
        costs.append(pairs + terms.count / 30 + 1)
        finds.append(np.logical_and.reduce([agree[part] for part in key]) & (agree["luck"] < usable))

    chosen = [[part] for part in _ALWAYS[terms.kind]]
    cost, found, budget = (
        np.array(costs),
        np.array(finds).reshape(-1, _TRIALS),
        pair_budget(terms.count, population),
    )
    found = found[:, ~found[np.array([key in chosen for key in keys], bool)].any(axis=0)]
    while (gain := found.sum(axis=1) * (cost <= budget)).any():
        best = int(np.argmax(gain / cost))
        chosen.append(keys[best])
        budget -= cost[best]
        found = found[:, ~found[best]]
    return [key for key in chosen if not any(set(other) < set(key) for other in chosen)]


def find_candidates(terms: Terms, keys: list[Key], runner: Runner | None = None) -> Candidates:
    parts, blocking = key_parts(terms), Blocking(terms.count, largest_block(terms.count))

    def with_refiners(key: Key) -> tuple[list[Held], list[Array]]:
        own = set().union(*map(_attributes, key))
        refiners = [parts[name].first for name in _REFINERS if name in parts and name not in own]
        return [parts[part] for part in key], refiners

    usable = [with_refiners(key) for key in keys if set(key) <= parts.keys()]
    if runner:
        found = pairs_in_buckets(runner, blocking, usable)
    else:
        found = in_parallel(partial(_pairs, blocking, *each) for each in usable)
    pairs, refined = (
        distinct(np.concatenate([np.zeros(0, np.int64), *(f[i] for f in found)])) for i in (0, 1)
    )
    left, right = unpack(pairs)
    return Candidates(left[left != right], right[left != right], len(refined))


def recall(terms: Terms, keys: list[Key], left: Array, right: Array) -> float | None:
    """Of these pairs, which are known to be one party, the share that has a key in common."""
    if not len(left):
        return None
    parts = key_parts(terms)
    shares = {}
    for name, held in parts.items():
        pairs, ours, theirs = crossed(held.lists, left, held.lists, right)
        shares[name] = np.bincount(pairs[ours == theirs], minlength=len(left)) > 0
    found = [
        np.logical_and.reduce([shares[part] for part in key]) for key in keys if set(key) <= parts.keys()
    ]
    return float(np.logical_or.reduce(found).mean()) if found else 0.0


def _attributes(part: str) -> set[str]:
    """Parts that say the same thing make no better key together."""
    attribute = part.partition(" ")[0]
    return {"name": {"given_name", "family_name"}, "city": {"postcode"}}.get(attribute, {attribute})


def _trial_agreements(values: dict[str, Array]) -> dict[str, Array]:
    """On which parts imagined pairs of one party's records agree, given how often each part is filled."""
    rng = np.random.default_rng(0)
    moved = rng.random(_TRIALS) < 0.2
    swapped = rng.random(_TRIALS) < 0.03
    agree: dict[str, Array] = {"luck": rng.random(_TRIALS)}
    slips = {}
    for part, codes in values.items():
        attribute, _, form = part.partition(" ")
        if attribute not in slips:
            filled = rng.random(_TRIALS) < np.mean(codes >= 0) ** 2
            changed = moved if attribute in ("postcode", "city", "address") else rng.random(_TRIALS) < 0.1
            slips[attribute] = (filled & ~changed, rng.random(_TRIALS) < 0.22)
        possible, slipped = slips[attribute]
        agree[part] = possible & (~slipped | (bool(form) & (rng.random(_TRIALS) < 0.5)))
    if "name" in agree:
        agree["name"] = agree["given_name"] & agree["family_name"]
    return {
        part: trials & ~swapped if part.startswith(("given", "family")) else trials
        for part, trials in agree.items()
    }


def _block_sizes(parts: list[Array], step: int) -> tuple[float, float]:
    """From every `step`th record: the pairs that a key would give, and the share of records in small blocks."""
    filled = np.logical_and.reduce([codes >= 0 for codes in parts])
    ordered = np.sort(pack(parts[0], parts[-1])[filled])
    sizes = np.diff(np.flatnonzero(firsts(ordered)), append=len(ordered)).astype(float)
    large = (sizes >= 5) & (sizes * step > largest_block(len(filled) * step))
    pairs = (sizes * (sizes - 1))[~large].sum() / 2 * step**2 + sizes[large].sum() * step
    return pairs, 1 - 0.7 * sizes[large].sum() / max(len(ordered), 1)


def _pairs(blocking: Blocking, key: list[Held], refiners: list[Array]) -> tuple[Array, Array]:
    """One key's pairs, and the records of its blocks that were too large."""
    pairs, crowd = blocking.pairs(blocking.entries(key))
    refined = [neighbours(*each) for each in blocking.refined(crowd, refiners)]
    return np.concatenate([pairs, *refined]), blocking.records(crowd)
