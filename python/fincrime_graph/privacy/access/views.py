"""What a restricted user sees of each table. A table that is not named here is not there for them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial

from fincrime_graph.detect.monitoring.tables import ALERTS_VIEW, RAISED, RULES
from fincrime_graph.detect.stream import scores
from fincrime_graph.explore.network.tables import GROUP_IDS, METRICS, NODE_METRICS
from fincrime_graph.graph.types import ENTITY, stable_id
from fincrime_graph.privacy.access import questions
from fincrime_graph.privacy.access.redaction import Redactor
from fincrime_graph.privacy.access.sight import Sight
from fincrime_graph.privacy.access.stored import CATALOG, Stored, substituted
from fincrime_graph.privacy.access.users import User
from fincrime_graph.privacy.discovery.tables import SUBJECT_FINDINGS
from fincrime_graph.privacy.lineage.consent import (
    CONSENTS,
    ENTITY_CONSENTS,
    PURPOSE_ENTITIES,
    PURPOSE_RECORDS,
)
from fincrime_graph.privacy.lineage.sharing import SHARING
from fincrime_graph.resolve.entities.golden import golden_records
from fincrime_graph.resolve.entities.rules import Survival
from fincrime_graph.resolve.entities.tables import FEED, FORMER, MEMBERS, RETIRED, SURVIVORS, WITHDRAWN
from fincrime_graph.sql import identifier, identifiers
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.segments import describe

_ENTITIES = "resolution.entities"
_RUNS = "audit.runs"
# These say nothing of any record.
_OPEN = (
    *("config.rulesets", "config.rules", "config.comparisons", "config.lists", "config.approvals"),
    *("config.survival", "config.graph_types", "config.providers", "config.redaction_rules"),
    *("config.jurisdictions", "config.business_domains", "config.data_classes", "audit.screening_runs"),
    *("config.purposes", *questions.SEEDS, "config.rule_settings", RULES),
    *("config.words", "config.sounds", "config.nicknames", "config.common_words", "config.placeholders"),
)
# Views that are safe once the tables that they read are the user's.
_DERIVED = (
    *("graph.nodes", "graph.edges", "graph.changes", "graph.providers"),
    *("resolution.merge_map", "resolution.entity_ids", "audit.screenings", PURPOSE_ENTITIES, ALERTS_VIEW),
)
# A row that was not loaded has no jurisdiction, and a file can be named after a person.
_OF_FILES = ("audit.rejected_rows", "audit.ignored_values")

_CUSTOMER = "'customer'"
_PAIR = {"left_key": "left_type", "right_key": "right_type"}
_OUTCOME = "score route status evidence decision_id reopened_by"
# Tables about records: each key's column with its node type, and the other columns that are shown.
_ABOUT_RECORDS = {
    "matching.matches": (_PAIR, f"ruleset {_OUTCOME}"),
    "matching.screening_hits": ({"record_key": "record_type", "list_key": "list_type"}, f"list category {_OUTCOME}"),
    "review.decisions": (_PAIR, "decision_id action decided_by decided_at proposed_by is_proposal is_imported undoes"),
    "screening.subjects": ({"record_key": "record_type"}, ""),
    "resolution.merges": (dict.fromkeys(_PAIR, _CUSTOMER), "step score pooled given decision_id"),
    MEMBERS: ({"record_key": _CUSTOMER}, "entity_id"),
    FORMER: ({"record_key": _CUSTOMER}, "former_id entity_id"),
    WITHDRAWN: ({"record_key": _CUSTOMER}, "former_id entity_id withdrawn_on"),
}  # fmt: skip
# Tables about entities, past ones too: the row's own entity, and the others that it names.
_ABOUT_ENTITIES = {
    FEED: ("entity_id", ["related_id"]),
    RETIRED: ("retired_id", ["successor_id", "last_id", "entity_id"]),
}

# A table's visible rows, still unredacted, and the SQL for each column that is not shown as it is.
Shape = tuple[str, Mapping[str, str]]


class Views:
    def __init__(self, stored: Stored, user: User, pseudonym_key: str) -> None:
        self._stored, self._user, self._pseudonym_key = stored, user, pseudonym_key
        self.redactor = Redactor(user, pseudonym_key, stored.types("node"))
        self.now, self._ever = Sight(stored, user, ever=False), Sight(stored, user, ever=True)
        shapes: dict[str, Callable[[str, Sight], Shape]] = {
            **{f"graph.{name}": self._nodes for name in stored.types("node")},
            **{f"graph.{name}": self._edges for name in stored.types("edge")},
            **dict.fromkeys(_ABOUT_RECORDS, self._about_records),
            **dict.fromkeys(_ABOUT_ENTITIES, self._about_entities),
            **dict.fromkeys((SURVIVORS, _ENTITIES), self._golden),
            **dict.fromkeys(_OF_FILES, self._of_files),
            SUBJECT_FINDINGS: self._subject_findings,
            **dict.fromkeys((CONSENTS, SHARING, PURPOSE_RECORDS), self._of_parties),
            ENTITY_CONSENTS: self._entity_consents,
            RAISED: self._alerts,
            questions.CONTACTS: self._contacts,
            **dict.fromkeys(_OPEN, lambda name, sight: (sight.rows(name), {})),
        }
        self._shapes = {name: shape for name, shape in shapes.items() if name in stored.tables}
        histories = [name for name in self._shapes if stored.tables[name].kind == "history"]
        # One that was edited to read another table is left out.
        derived = [n for n in _DERIVED if n in stored.tables and {*stored.tables[n].reads} <= {*self._shapes}]
        self._queries: dict[str, Callable[[], str]] = {
            **{name: partial(self._current, name) for name in self._shapes},
            **{queries.history_name(name): partial(self._history, name) for name in histories},
            **{name: partial(self._derived, name) for name in derived},
            _RUNS: self._runs,
        }
        if METRICS in stored.tables:
            self._queries[NODE_METRICS] = self._node_metrics
        self.questions = questions.Questions(
            stored, {*self._queries}, lambda name: self._unmasked.query(name)
        )
        self._queries |= {name: partial(self.questions.query, name) for name in self.questions.names}
        self._queries[scores.TABLE] = self._scores
        self.names = list(self._queries)

    def query(self, name: str) -> str:
        """SQL that stands on its own, but for what lies in the catalog of stored things."""
        return self._queries[name]()

    def alerts(self, rows: str) -> str:
        return _selected(*self._alerts(RAISED, self.now, rows))

    @cached_property
    def _unmasked(self) -> "Views":
        if (user := questions.without_masks(self._user)) == self._user:
            return self
        views = Views(self._stored, user, self._pseudonym_key)
        views.now, views._ever = self.now, self._ever
        return views

    def _current(self, name: str) -> str:
        rows, shown = self._shapes[name](name, self.now)
        return _selected(rows, shown)

    def _history(self, name: str) -> str:
        rows, shown = self._shapes[name](name, self._ever)
        versions, table = self._stored.versions(name), self._stored.tables[name]
        deletes = f"from ({versions}) where _change = 'delete'"
        if not self._user.sees_all_records:
            # A delete holds its key alone, so it is visible when the version that it ends is.
            same = "".join(f" and kept.{key} = later.{key}" for key in map(identifier, table.key))
            deletes = f"from ({deletes}) as later semi join ({rows}) as kept on kept._date = later._supersedes{same}"
        return _selected(f"from ({rows}) union all by name from ({deletes})", shown)

    def _derived(self, name: str) -> str:
        table = self._stored.tables[name]
        return substituted(table.query, table.reads, self.query)

    def _runs(self) -> str:
        self._stored.mount("config.users")
        return f"select * replace (null::varchar as message) from {CATALOG}.{_RUNS}"

    def _scores(self) -> str:
        """A score goes with its account, and is redacted as a transaction and an event's score are."""
        self._stored.mount(scores.TABLE)
        is_visible = self.now.key("account", "'bank:' || account_id")
        shown = self.redactor.edges("transaction", scores.OF_TRANSACTION)
        shown = {name: shown[name] for name in scores.OF_TRANSACTION}
        if self.redactor.rule("node", "event", "score") != "show":
            shown |= {name: f"null::{kind}" for name, kind in scores.OF_MODEL.items()}
        return _selected(f"from {CATALOG}.{scores.TABLE} where {is_visible}", shown)

    def _node_metrics(self) -> str:
        """Each metric depends on the whole graph, so a user who sees a part of it gets none."""
        rows = f"from ({self._stored.current(METRICS)}) where {self._user.sees_all_records}"
        reads = {METRICS: _selected(rows, self.redactor.metrics(GROUP_IDS))}
        view = self._stored.tables[NODE_METRICS]
        return substituted(view.query, view.reads, lambda name: reads.get(name) or self.query(name))

    def _nodes(self, name: str, sight: Sight) -> Shape:
        label = name.removeprefix("graph.")
        rows = sight.nodes(label)
        if label == ENTITY and (mixed := sight.mixed_entities()):
            own = queries.no_rows({"entity_id": "bigint", "record_count": "integer", "name": "varchar"})
            rows = f"""
                select nodes.* replace (
                    if(mixed.entity_id is null, label, coalesce(own.name, record_key)) as label,
                    if(mixed.entity_id is null, nodes.record_count, own.record_count) as record_count)
                from ({rows}) as nodes
                left join ({mixed}) as mixed on nodes.entity_id = mixed.entity_id
                left join ({self._own_golden(mixed, "name") if sight is self.now else own}) as own
                    on nodes.entity_id = own.entity_id"""
        return rows, self.redactor.nodes(label, self._stored.tables[name].columns)

    def _edges(self, name: str, sight: Sight) -> Shape:
        label = name.removeprefix("graph.")
        rows = f"from ({sight.rows(name)}) where {sight.edge(label)}"
        return rows, self.redactor.edges(label, self._stored.tables[name].columns)

    def _about_records(self, name: str, sight: Sight) -> Shape:
        keys, others = _ABOUT_RECORDS[name]
        visible = [
            sight.key("customer", key) if kind == _CUSTOMER else sight.end(name, kind, stable_id(kind, key))
            for key, kind in keys.items()
        ]
        known = [*keys.values(), *others.split()]
        hidden = {
            n: f"null::{kind}" for n, kind in self._stored.tables[name].columns.items() if n not in known
        }
        shown = hidden | {key: self.redactor.key(kind, key) for key, kind in keys.items()}
        return f"from ({sight.rows(name)}) where {' and '.join(visible)}", shown

    def _about_entities(self, name: str, sight: Sight) -> Shape:
        own, others = _ABOUT_ENTITIES[name]
        shown = {other: f"if({self._ever.entity(other)}, {other}, null)" for other in others}
        return f"from ({sight.rows(name)}) where {self._ever.entity(own)}", shown

    def _golden(self, name: str, sight: Sight) -> Shape:
        rows = f"from ({sight.rows(name)}) where {sight.entity('entity_id')}"
        columns = self._stored.tables[name].columns or describe(self._stored.con, sight.rows(name))
        if mixed := sight.mixed_entities():
            rows += f" and entity_id not in ({mixed})"
            if name == _ENTITIES:
                rows = f"select {identifiers(columns)} from (({rows}) union all by name ({self._own_golden(mixed)}))"
        return rows, self.redactor.golden(columns)

    def _own_golden(self, entity_ids: str, attribute: str | None = None) -> str:
        """Golden records made of the visible records alone, whole or with one attribute's rule."""
        stored = self._stored
        stored.mount("graph.customer", "config.sources", "config.survival", "config.placeholders")
        survival = Survival.read(stored.con)
        for rule in survival.rules:
            if attribute in [each.name for each in rule.attributes]:
                survival = replace(survival, attributes=rule.attributes, rules=[rule])
        customers = queries.live(stored.root, stored.tables["graph.customer"], stored.as_of)
        members = f"""
            from (from ({customers}) where {self.now.node("customer")})
            inner join (
                select record_key, entity_id as _entity_id from ({stored.current(MEMBERS)})
                where entity_id in ({entity_ids})
            ) using (record_key)"""
        return golden_records(survival, members)

    def _subject_findings(self, name: str, sight: Sight) -> Shape:
        rows = f"from ({sight.rows(name)}) where {sight.key('customer', 'record_key')}"
        return rows, self.redactor.findings()

    def _of_parties(self, name: str, sight: Sight) -> Shape:
        rows = f"from ({sight.rows(name)}) where {sight.key('customer', 'record_key')}"
        free_text = {"source_file", "data"} & describe(self._stored.con, rows).keys()
        hidden = dict.fromkeys(free_text, "null::varchar") if self._user.is_redacted else {}
        return rows, hidden | {"record_key": self.redactor.key(_CUSTOMER, "record_key")}

    def _entity_consents(self, name: str, sight: Sight) -> Shape:
        """A withdrawal on a hidden record binds this user too, but its time is that record's."""
        rows = f"from ({sight.rows(name)}) where {sight.entity('entity_id')}"
        mixed = sight.mixed_entities()
        times = ("granted_at", "withdrawn_at") if mixed else ()
        return rows, {time: f"if(entity_id in ({mixed}), null, {time})" for time in times}

    def _contacts(self, name: str, sight: Sight) -> Shape:
        rows = f"from ({sight.rows(name)}) where {sight.key('customer', 'record_key')}"
        return questions.contacts(rows, self.redactor, self._user.is_redacted), {}

    def _alerts(self, name: str, sight: Sight, given: str = "") -> Shape:
        """What a rule tells of other accounts or tables may be of records that the user cannot see."""
        rows = f"from ({given or sight.rows(name)}) where {sight.account('account_key')}"
        shown = self.redactor.alerts(self._stored.tables[name].columns)
        if not self._user.sees_all_records:
            own = f"select rule from ({self._ever.rows(RULES)}) group by rule having bool_and(reads_own_account)"
            shown |= {
                c: f"if(rule in ({own}), {shown[c]}, null)" for c in ("related_transaction_id", "evidence")
            }
        return rows, shown

    def _of_files(self, name: str, sight: Sight) -> Shape:
        rows = f"from ({sight.rows(name)}) where {self._user.sees_all_records}"
        return rows, {"file": "null::varchar"} if self._user.is_redacted else {}


def _selected(rows: str, shown: Mapping[str, str]) -> str:
    replaced = [
        f"{value} as {identifier(name)}" for name, value in shown.items() if value != identifier(name)
    ]
    return f"select * replace ({', '.join(replaced)}) from ({rows})" if replaced else rows
