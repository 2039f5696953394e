"""Merges records into entities, round by round, judging entities by their pooled values.

In a round each entity picks its best partner. A group that the picks join is merged if no two of its entities
clash. Otherwise only partners who picked each other merge, and the rest are judged again beside the result. So
a veto holds across a whole entity, and a thin record cannot chain two people together.
"""

from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from fincrime_graph.resolve.learned.model import Model
from fincrime_graph.resolve.learned.parties import Outcomes, Parties
from fincrime_graph.resolve.matching.arrays import (
    Array,
    components,
    distinct,
    firsts,
    in_parallel,
    pack,
    ranges,
    ranks,
    unpack,
)
from fincrime_graph.resolve.matching.hashes import mix
from fincrime_graph.resolve.resolution.ties import APPROVED, REJECTED, Ties
from fincrime_graph.tuning import chunks

# Odds in bits. Pairs below HOPELESS are not judged again; a group with a pair below CLASH is not merged at once.
HOPELESS, CLASH = -14, -3
# A record is torn between two entities that are not one if its odds for them are closer than this.
TORN = 2
GIVEN_ODDS = 21
LARGEST_GROUP = 16
CHUNK_PAIRS = 100_000


@dataclass(frozen=True)
class Links:
    """Judged pairs of entities, each with the pair of their records that stands for it."""

    left: Array
    right: Array
    odds: Array
    mergeable: Array
    # Whether the two are taken to be different parties, not merely not shown to be one.
    apart: Array
    # Whether a decision keeps them apart.
    rejected: Array
    pooled: Array
    given: Array
    outcomes: Array

    def take(self, rows: Array) -> "Links":
        return Links(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concatenate(cls, parts: list["Links"]) -> "Links":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


@dataclass(frozen=True)
class Clusters:
    # For each record, the first record of its entity.
    entities: Array
    # Candidate pairs of records that are not hopeless; the links that merged entities; and those left between them.
    pairs: Links
    merges: Links
    remaining: Links


class Judge:
    """`ids` has each record's node id. A `barred` record merges with no other by its score."""

    def __init__(self, parties: Parties, model: Model, ids: Array, ties: Ties, barred: Array) -> None:
        self.parties, self.model, self.ids = parties, model, ids
        self.approved, self._rejected, self._barred = ties.of_kind(APPROVED), ties.of_kind(REJECTED), barred

    def records(self, left: Array, right: Array, given: Array) -> Links:
        """The pairs that are not hopeless."""
        return self.decided(score_records(self.parties, self.model, left, right, given))

    def decided(self, pairs: Links) -> Links:
        """Scored pairs of records, under the decisions on them."""
        return self._obeying(np.arange(self.parties.count), pairs)

    def entities(self, entities: Array, left: Array, right: Array, given: Array | None = None) -> Links:
        """The entities of these pairs of records, each with all its values."""
        given = np.zeros(len(left), bool) if given is None else given
        unit = np.full(len(entities), -1, np.int32)
        involved = distinct(np.append(entities[left], entities[right]))
        unit[involved] = np.arange(len(involved))
        unit = unit[entities]
        records = np.flatnonzero(unit >= 0)
        pooled = self.parties.pooled(unit[records], records, len(involved))
        several = np.bincount(unit[records], minlength=len(involved)) > 1

        def chunk(rows: slice) -> Links:
            ours, theirs = unit[left[rows]], unit[right[rows]]
            found = pooled.compare(ours, theirs)
            links = _links(self.model, found, left[rows], right[rows], given[rows])
            return replace(links, pooled=several[ours] | several[theirs])

        judged = in_parallel(partial(chunk, rows) for rows in chunks(len(left), CHUNK_PAIRS // 5))
        return self._obeying(entities, Links.concatenate(judged))

    def _obeying(self, entities: Array, links: Links) -> Links:
        """A rejection holds between the whole entities of its two records."""
        ends = between(entities, links.left, links.right)
        rejected = np.isin(ends, between(entities, self._rejected.left, self._rejected.right))
        rejected |= self._barred[links.left] | self._barred[links.right]
        return replace(links, rejected=rejected, apart=links.apart | rejected)


def score_records(parties: Parties, model: Model, left: Array, right: Array, given: Array) -> Links:
    """The pairs that are not hopeless, before any decision."""

    def chunk(rows: slice) -> Links:
        links = _links(model, parties.compare(left[rows], right[rows]), left[rows], right[rows], given[rows])
        return links.take(np.flatnonzero(links.odds > HOPELESS))

    return Links.concatenate(in_parallel(partial(chunk, rows) for rows in chunks(len(left), CHUNK_PAIRS)))


def _links(model: Model, found: Outcomes, left: Array, right: Array, given: Array) -> Links:
    scores = model.score(found)
    return Links(
        left,
        right,
        odds=np.where(given, np.maximum(scores.odds, GIVEN_ODDS), scores.odds),
        mergeable=~scores.vetoed & (scores.supported | given),
        apart=scores.vetoed | ((scores.related > 0) & (scores.related > scores.same_party + 4)),
        rejected=np.zeros(len(left), bool),
        pooled=np.zeros(len(left), bool),
        given=given,
        outcomes=np.column_stack(list(found.values())),
    )


def cluster(judge: Judge, pairs: Links, least_odds: float) -> Clusters:
    """Approved records are one entity from the start."""
    entities = np.arange(judge.parties.count, dtype=np.int32)
    links, merges = pairs, [pairs.take(np.zeros(0, int))]
    left, right = judge.approved.left, judge.approved.right
    while True:
        entities = components(len(entities), entities[left], entities[right])[entities]
        changed = np.zeros(len(entities), bool)
        changed[entities[left]] = True

        ends = between(entities, links.left, links.right)
        best_first = np.lexsort((-links.odds, ~links.given, ends))
        kept = best_first[firsts(ends[best_first])]
        kept = kept[entities[links.left[kept]] != entities[links.right[kept]]]
        stale = changed[entities[links.left[kept]]] | changed[entities[links.right[kept]]]
        again = kept[stale]
        judged = judge.entities(entities, links.left[again], links.right[again], links.given[again])
        links = Links.concatenate([links.take(kept[~stale]), judged])

        strong = links.mergeable & ~links.rejected & (links.odds >= least_odds)
        merged = _round(judge, entities, links.take(np.flatnonzero(strong)))
        if not len(merged.left):
            return Clusters(entities, pairs, Links.concatenate(merges), links)
        merges.append(merged)
        left, right = merged.left, merged.right


def between(entities: Array, left: Array, right: Array) -> Array:
    """The two entities of each pair of records, as one number."""
    left, right = entities[left], entities[right]
    return pack(np.minimum(left, right), np.maximum(left, right))


def _round(judge: Judge, entities: Array, links: Links) -> Links:
    """The links to merge now, of those that are strong enough."""
    ends = between(entities, links.left, links.right)
    low, high = unpack(ends)
    strongest_first = np.lexsort((ends, -links.odds))
    # Each link once for each of its entities, in the order of that entity's preference.
    choices = np.sort(
        pack(np.append(low[strongest_first], high[strongest_first]), np.tile(np.arange(len(low)), 2))
    )
    chooser, place = unpack(choices)
    link = strongest_first[place]
    partner = low[link] + high[link] - chooser
    best = np.flatnonzero(firsts(chooser))

    close = np.flatnonzero(ranks(chooser) == 1)
    close = close[links.odds[link[close - 1]] - links.odds[link[close]] < TORN]
    torn = np.zeros(len(entities), bool)
    torn[chooser[close]] = judge.entities(entities, partner[close - 1], partner[close]).apart
    if (blocked := torn[low] | torn[high]).any():
        return _round(judge, entities, links.take(np.flatnonzero(~blocked)))

    picks = np.bincount(link[best], minlength=len(low))
    picked = np.flatnonzero(picks)
    clashing = _clashing(judge, entities, low[picked], high[picked])
    return links.take(picked[~clashing | (picks[picked] == 2)])


def _clashing(judge: Judge, entities: Array, low: Array, high: Array) -> Array:
    """For each link, whether it must wait: the group that the links make is too large to check, or has a clash."""
    group = components(len(entities), low, high)
    members = distinct(np.append(low, high))
    sizes = np.bincount(group[members], minlength=len(entities))
    waits = np.zeros(len(low), bool)
    if sizes.max(initial=0) > LARGEST_GROUP:
        # A large group goes in pieces: half its links, drawn by lot, and few for any one entity.
        lot = mix((judge.ids[low] ^ judge.ids[high]).astype(np.uint64)).argsort(kind="stable")
        large = lot[sizes[group[low[lot]]] > LARGEST_GROUP]
        by_group = large[np.argsort(group[low[large]], kind="stable")]
        waits[by_group[ranks(group[low[by_group]]) >= sizes[group[low[by_group]]] // 2]] = True
        waits[~waits] = _clashing(judge, entities, low[~waits], high[~waits])
        return waits
    groups, members = unpack(np.sort(pack(group[members], members)[sizes[group[members]] > 2]))
    origin, other = ranges(np.arange(len(members)) + 1, sizes[groups] - ranks(groups) - 1)
    unjudged = ~np.isin(pack(members[origin], members[other]), pack(low, high))
    judged = judge.entities(entities, members[origin][unjudged], members[other][unjudged])
    clashes = np.zeros(len(entities), bool)
    clashes[group[judged.left[judged.apart | (judged.odds < CLASH)]]] = True
    return clashes[group[low]]
