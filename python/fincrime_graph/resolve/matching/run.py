"""The weighted rulesets' step of a run. Each goes by delta if it can, and otherwise searches all its nodes."""

from collections.abc import Iterable

import numpy as np

from fincrime_graph.digest import digest
from fincrime_graph.resolve.matching import kept
from fincrime_graph.resolve.matching.arrays import Array, distinct
from fincrime_graph.resolve.matching.delta import Delta
from fincrime_graph.resolve.matching.engine import Population, Statistics, read_pairs, write_found
from fincrime_graph.resolve.matching.index import is_small
from fincrime_graph.resolve.matching.normalise import Normaliser
from fincrime_graph.resolve.matching.pairing import Pairing
from fincrime_graph.resolve.matching.records import Nodes
from fincrime_graph.resolve.matching.report import keep_statistics
from fincrime_graph.resolve.matching.rulesets import Ruleset, node_types
from fincrime_graph.resolve.matching.search import PAIRS, Search
from fincrime_graph.resolve.matching.stored_index import is_skipped, leave_as_before
from fincrime_graph.run import Run
from fincrime_graph.sql import identifier, identifiers, literal
from fincrime_graph.storage.warehouse.draft import Changes
from fincrime_graph.storage.warehouse.scratch import ScratchRows

SCORED = "matching.int_pairs_scored"
_KEY = ["ruleset", "left_key", "right_key"]


def score_pairs(run: Run, rulesets: list[Ruleset], normaliser: Normaliser, code: str) -> Changes:
    """Writes `matching.int_pairs_scored`. `code` is a digest of the library."""
    draft = run.draft
    earlier, skipped = draft.previous(SCORED), is_skipped(run)
    writer = ScratchRows(draft.con, draft.scratch / "pairs", PAIRS, draft.folder.key.id)
    deltas = [] if skipped else _Scoring(run, rulesets, normaliser, code, writer).finish()
    read_pairs(draft.con, writer).create_view("new_pairs")
    if skipped:
        _leave_indexes(run)
        current = [_between_current_nodes(earlier, each) for each in rulesets] if earlier else []
        return draft.write_history(SCORED, " union all ".join(["from new_pairs", *current]), _KEY)
    if not (earlier and deltas):
        return draft.write_history(SCORED, "from new_pairs", _KEY)
    key = identifiers(_KEY)
    pairs = f"select {key} from ({earlier})"
    standing = " union all ".join(delta.unaffected(pairs) for delta in deltas)
    with draft.evaluated(f"from ({pairs}) anti join ({standing}) using ({key})") as affected:
        scope = f"({key}) in (select ({key}) from {affected})"
        return draft.write_history(SCORED, "from new_pairs", _KEY, scope=scope)


class _Scoring:
    def __init__(
        self,
        run: Run,
        rulesets: list[Ruleset],
        normaliser: Normaliser,
        code: str,
        writer: ScratchRows,
    ) -> None:
        self._run, self._writer = run, writer
        self._population = Population(run.draft.con, rulesets, normaliser)
        self._sizes = {each.name: self._population.sizes(each) for each in rulesets}
        self._statistics = {name: Statistics(name, *sizes) for name, sizes in self._sizes.items()}
        self._rulesets = [each for each in rulesets if all(self._sizes[each.name])]
        # A small population is searched whole in less time than an index takes to keep.
        self._indexed = [r for r in self._rulesets if not is_small(sum(self._sizes[r.name][: len(r.sides)]))]
        types, manifest = node_types(run.draft.con), run.draft.manifest
        self._fingerprints = {
            each.name: digest(
                code,
                normaliser.digest,
                # A filter that names the business date makes each date's ruleset another.
                manifest.inputs_version(repr(each), []),
                [types[name] for name, _ in each.sides],
            )
            for each in self._indexed
        }
        self._surveys = {
            name: survey
            for name, survey in kept.earlier_surveys(run.draft).items()
            if name in self._fingerprints and survey.holds_for(self._fingerprints[name], self._sizes[name])
        }

    def finish(self) -> list[Delta]:
        """Write the new pairs. Returns the rulesets that went by delta, whose other pairs stand."""
        run, deltas = self._run, self._by_delta()
        done = [delta.ruleset for delta in deltas]
        for ruleset, pairing in self._population.pairings([r for r in self._rulesets if r not in done]):
            self._whole(ruleset, pairing)
        in_use = {name for each in self._indexed for name in kept.index_names(each)}
        for name in set(_stored_indexes(run)) - in_use:
            run.draft.drop(f"index.{name}")
        kept.keep_surveys(run.draft, self._surveys)
        keep_statistics(run, list(self._statistics.values()))
        return deltas

    def _by_delta(self) -> list[Delta]:
        """The rulesets take each step together, so that a node is normalised once for all."""
        surveyed = [
            each for each in self._indexed if each.name in self._surveys and not self._run.full_refresh
        ]
        deltas = [Delta(self._run, each, self._surveys[each.name]) for each in surveyed]
        deltas = [delta for delta in deltas if delta.is_possible]
        nodes = self._wanted(deltas)
        for delta in deltas:
            delta.count_values(nodes)
        nodes = self._wanted(deltas)
        for delta in list(deltas):
            if not delta.load(nodes):
                deltas.remove(delta)
                del self._surveys[delta.ruleset.name]
        nodes = self._wanted(deltas)
        for delta in deltas:
            for chunk in delta.scored(nodes):
                self._writer.add(chunk)
            self._statistics[delta.ruleset.name] = self._population.statistics(
                delta.ruleset, delta.candidates, delta.survey.crowding, delta.marked()
            )
        return deltas

    def _wanted(self, deltas: Iterable[Delta]) -> dict[str, Nodes]:
        ids: dict[str, list[Array]] = {}
        for delta in deltas:
            for node_type, wanted in delta.wanted.items():
                ids.setdefault(node_type, []).append(wanted)
        return self._population.part({name: distinct(np.concatenate(each)) for name, each in ids.items()})

    def _has_work(self, ruleset: Ruleset) -> bool:
        """A small population is searched on every date. Finding its pairs again is not worth a cluster's start."""
        draft = self._run.draft
        changes = (
            f"from ({draft.versions(f'graph.{name}')}) where _date = {literal(draft.business_date)}"
            for name, _ in ruleset.sides
        )
        return ruleset in self._indexed or not self._run.follows_on or any(map(draft.count, changes))

    def _whole(self, ruleset: Ruleset, pairing: Pairing) -> None:
        name, draft = ruleset.name, self._run.draft
        given = self._surveys[name].crowding if name in self._surveys else None
        runner = self._run.runner if self._run.runner and self._has_work(ruleset) else None
        search = Search(ruleset, pairing, given, runner, keep=ruleset in self._indexed)
        found = search.find()
        if search.outgrown():
            del self._surveys[name]
            search = Search(ruleset, pairing, None, runner, keep=True)
            found = search.find()
        self._statistics[name] = write_found(self._population, search, found, self._writer)
        if ruleset not in self._indexed:
            return
        survey = kept.Survey(self._fingerprints[name], self._sizes[name], search.crowding())
        survey = self._surveys.setdefault(name, survey)
        # An index is of no use as of an earlier date, so one that is built anew keeps none of its versions.
        for table in (f"index.{each}" for each in kept.index_names(ruleset)):
            if draft.previous(table):
                draft.drop(table)
        indexes = kept.open_indexes(self._run, ruleset, survey)
        kept.load_indexes(self._run, indexes, search, search.entries(), np.zeros(0, np.uint64))


def _leave_indexes(run: Run) -> None:
    for name in _stored_indexes(run):
        leave_as_before(run, name, kept.SPLIT_BLOCKS)
        # An edit may withdraw pairs that the index would not find again if the edit were undone.
        if not run.follows_on:
            run.draft.drop(f"index.{name}")
    keep_statistics(run, [])


def _between_current_nodes(pairs: str, ruleset: Ruleset) -> str:
    return f"""
        from ({pairs})
        semi join graph.{identifier(ruleset.source_type)} as source on left_key = source.record_key
        semi join graph.{identifier(ruleset.target_type)} as target on right_key = target.record_key
        where ruleset = {literal(ruleset.name)}"""


def _stored_indexes(run: Run) -> list[str]:
    names = (table.removeprefix("index.") for table in run.draft.tables if table.startswith("index."))
    return [name for name in names if name.startswith(kept.PREFIX)]
