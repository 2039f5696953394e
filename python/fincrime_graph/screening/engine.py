"""Screens subjects against a list. A pair's outcome depends only on its two records and the seeds."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa

from fincrime_graph.names.clean import Cleaner
from fincrime_graph.names.compare import THRESHOLD, Comparer, Comparison
from fincrime_graph.names.lexicon import Lexicon
from fincrime_graph.names.parse import CACHED
from fincrime_graph.resolve.matching.arrays import Array, crossed, firsts, pack
from fincrime_graph.screening import score
from fincrime_graph.screening.index import WordIndex
from fincrime_graph.screening.keys import Table
from fincrime_graph.screening.parts import Splitter
from fincrime_graph.screening.records import KINDS, Records, unique_pairs
from fincrime_graph.screening.strict import NameIndex

HITS = pa.schema({"subject": pa.int64(), "entry": pa.int64(), "score": pa.float64(), "evidence": pa.string()})
_NO_HITS = HITS.empty_table()
# Comparisons are Python objects, so only this many are held at once.
_PAIRS_AT_ONCE = 100_000


def screen(
    subjects: pa.Table,
    entries: pa.Table,
    lexicon: Lexicon,
    threshold: float = THRESHOLD,
    strict: bool = False,
) -> pa.Table:
    """One row per hit, in order of subject and entry. Both tables have the columns of `records.SCHEMA`."""
    return PreparedList(entries, lexicon, strict).screen(subjects, threshold)


class PreparedList:
    """A list with its index. Keep it to screen one party at a time.

    A `strict` list wants the same words, and for a common name an address, birth or identifier as well.
    """

    def __init__(self, entries: pa.Table, lexicon: Lexicon, strict: bool = False) -> None:
        self._lexicon, self._cleaner, self._strict = lexicon, Cleaner(lexicon), strict
        self._splitter = None if strict else Splitter(lexicon)
        self._entries = listed = Records(entries, lexicon, self._cleaner)
        self._index = (NameIndex if strict else WordIndex)(listed, lexicon)
        holders, identifiers = listed.identifiers.expand(np.arange(listed.count))
        self._identifiers = Table(identifiers, holders)
        self._compare = lru_cache(CACHED)(Comparer(lexicon).compare_cleaned)

    def screen(self, subjects: pa.Table, threshold: float = THRESHOLD) -> pa.Table:
        hits = [_NO_HITS]
        for start in range(0, subjects.num_rows, self._index.batch):
            hits += self._batch_hits(
                self._subjects(subjects.slice(start, self._index.batch)), threshold, start
            )
        return pa.concat_tables(hits)

    def screen_one(self, subject: pa.Table, threshold: float, read: dict[bool, Records]) -> pa.Table:
        """As `screen`. Reading a subject is half the work, so lists with one lexicon share `read`."""
        if self._strict not in read:
            read[self._strict] = records = self._subjects(subject)
            if not (self._strict or records.is_split):
                read[True] = records
        return pa.concat_tables([_NO_HITS, *self._batch_hits(read[self._strict], threshold, 0)])

    def trace(self, subject: pa.Table, threshold: float) -> tuple[str, dict[str, Any]]:
        """For one subject and a list of one entry, the stage that loses the pair, and its best row of `HITS`."""
        records, entries = self._subjects(subject), self._entries
        ours, theirs = np.indices((len(records.owners), len(entries.owners))).reshape(2, -1)
        best = self._hits(records, ours, theirs, 0, 0, strict=False).to_pylist()[0]
        passed = {
            "kinds": score.comparable(records.kinds[:1], entries.kinds[:1]).all(),
            "score": best["score"] >= threshold,
            "strict": len(self._hits(records, ours, theirs, threshold, 0, self._strict)),
            "index": len(self.screen(subject, threshold)),
        }
        return next((stage for stage, passes in passed.items() if not passes), "unpublished"), best

    def _subjects(self, table: pa.Table) -> Records:
        return Records(table, self._lexicon, self._cleaner, self._splitter)

    def _batch_hits(self, batch: Records, threshold: float, start: int) -> Iterator[pa.Table]:
        ours, theirs = self._candidates(batch, threshold)
        if not len(ours):
            return
        owners = batch.owners[ours]
        # All of a subject's pairs stay together, so that its best name is chosen once.
        cuts = np.unique(np.searchsorted(owners, owners[_PAIRS_AT_ONCE::_PAIRS_AT_ONCE]))
        for left, right in zip(np.split(ours, cuts), np.split(theirs, cuts), strict=True):
            yield self._hits(batch, left, right, threshold, start, self._strict)

    def _candidates(self, subjects: Records, threshold: float) -> tuple[Array, Array]:
        """Pairs of names that share an identifier, or whose words and records leave a hit within reach."""
        entries = self._entries
        ours, theirs, ceilings = self._index.candidates(subjects)
        holders, identifiers = subjects.identifiers.expand(np.arange(subjects.count))
        origin, listed = self._identifiers.find(identifiers)
        if not (len(ours) or len(listed)):
            return ours, theirs
        reach = ceilings + score.added(score.findings(subjects, ours, entries, theirs))
        hopeful = reach.round(3) >= threshold
        _, left, right = crossed(subjects.names_of, holders[origin], entries.names_of, listed)
        ours, theirs = unique_pairs(np.append(ours[hopeful], left), np.append(theirs[hopeful], right))
        keep = score.comparable(subjects.kinds[subjects.owners[ours]], entries.kinds[entries.owners[theirs]])
        return ours[keep], theirs[keep]

    def _hits(
        self, subjects: Records, ours: Array, theirs: Array, threshold: float, start: int, strict: bool
    ) -> pa.Table:
        entries = self._entries
        found = score.findings(subjects, ours, entries, theirs)
        left, right = subjects.owners[ours], entries.owners[theirs]
        # A firm beside a person is compared as a firm, and an unknown kind as the other's.
        kinds = [KINDS[kind] for kind in np.maximum(subjects.kinds[left], entries.kinds[right]).tolist()]
        names = list(map(self._compare, subjects.names(ours), entries.names(theirs), kinds))
        firms = ~(
            subjects.people[left] | entries.people[right] | np.array([name.person for name in names], bool)
        )
        rarity = np.array([name.rarity for name in names]) + score.FIRM_BITS * firms
        common = score.commonness(rarity)
        likeness = np.array([name.score for name in names])
        abroad = subjects.located[left] & entries.located[right] & ~found["country"]
        # People move, so a country counts against only a name that is both common and not the listed one.
        found["other country"] = (
            abroad & (common > 0) & np.array([not name.same_words for name in names], bool)
        )
        total = likeness - common + score.added(found)
        scores = np.clip(total, score.BY_IDENTIFIER * found["identifier"], 1).round(3)
        hit = scores >= threshold
        if strict:
            rare = rarity >= score.RARE_ENOUGH + score.ABROAD_BITS * abroad
            telling = rare & (likeness >= score.CLOSE_ENOUGH)
            hit &= telling | np.any([found[name] for name in score.SUPPORT], axis=0)

        rows = np.flatnonzero(hit)
        rows = rows[np.lexsort((-total[rows].round(3), pack(left[rows], right[rows])))]
        rows = rows[firsts(pack(left[rows], right[rows]))]
        places = subjects.places[ours[rows]].tolist(), entries.places[theirs[rows]].tolist()
        holding = np.array(list(found.values())).T[rows].tolist()
        evidence = map(_evidence, (names[row] for row in rows), *places, common[rows].tolist(), holding)
        return pa.table([left[rows] + start, right[rows], scores[rows], list(evidence)], schema=HITS)


def _evidence(
    name: Comparison, subject_name: int, entry_name: int, common: float, holding: list[bool]
) -> str:
    """Positions and numbers only: whoever may see a hit need not be allowed to see the values."""
    added = {
        finding: worth
        for (finding, worth), holds in zip(score.FINDINGS.items(), holding, strict=True)
        if holds
    }
    evidence = {
        "name": name.score,
        "subject_name": subject_name,
        "entry_name": entry_name,
        "words": name.evidence(),
        "adjustments": {"common name": -common} | added if common else added,
    }
    return json.dumps(evidence, separators=(",", ":"))
