"""Which records a user's jurisdictions and business domains let them see, as SQL predicates."""

from collections.abc import Collection

from fincrime_graph.graph.types import ENDS, ENTITY, stable_id
from fincrime_graph.privacy.access.stored import CATALOG, Stored
from fincrime_graph.privacy.access.users import ALL, UNLABELLED, User
from fincrime_graph.resolve.entities.tables import MEMBERS
from fincrime_graph.review import overlay
from fincrime_graph.sql import identifier, literal, literals
from fincrime_graph.storage.warehouse import queries

PUBLIC = ("external_entity", "external_address", "list_entry", "institution")
_LABELS = {"jurisdiction", "business_domains"}
_OWNERS = ("customer", "account", "case")
# A likeness does not make a node belong where its like does.
_LIKENESSES = ("similar_to", "screening_hit")


class Sight:
    """With `ever`, it judges every version that there has been, and otherwise the rows of the date read."""

    def __init__(self, stored: Stored, user: User, ever: bool) -> None:
        self._stored, self._user, self._ever = stored, user, ever
        self.rows = stored.ever if ever else stored.current
        self._kept: dict[str, str] = {}

    def node(self, label: str) -> str:
        """A predicate on the rows of a node type."""
        if self._user.sees_all_records or label in PUBLIC:
            return "true"
        if self._labels(label):
            return self._by_labels(label)
        if label == ENTITY:
            return self.entity("entity_id")
        if label == "event":
            keys = [f"{owner}_key" for owner in _OWNERS]
            each = [
                f"({key} is null or {self.key(owner, key)})" for owner, key in zip(_OWNERS, keys, strict=True)
            ]
            return " and ".join(
                [*each, f"(coalesce({', '.join(keys)}) is not null or {self._grants(set())})"]
            )
        return f"node_id in ({self._neighbours(label)})"

    def edge(self, label: str) -> str:
        if self._user.sees_all_records:
            return "true"
        # The edge itself links a counterparty to the account at its other end.
        implied = ["derived_entity"] if label == "transaction" else []
        return " and ".join(
            self.end(f"graph.{label}", f"{end}_type", f"{end}_node_id", implied) for end in ENDS
        )

    def end(self, table: str, node_type: str, node_id: str, implied: Collection[str] = ()) -> str:
        """A predicate on a table's rows: the node that they name is visible."""
        if self._user.sees_all_records:
            return "true"
        named = self._stored.con.execute(f"select distinct {node_type} from ({self.rows(table)})").fetchall()
        types = {name for (name,) in named}
        if table in overlay.CHANGED and not self._ever:
            types |= self._stored.decidable
        free = types & {*PUBLIC, *implied}
        if types == free:
            return "true"
        # No node has the id -1. This way it is one semi join, where an `or` would cost twice as much.
        checked = f"if({node_type} in ({literals(sorted(free))}), -1, {node_id})" if free else node_id
        known = sorted(types.intersection(self._stored.types("node")) - free)
        return f"{checked} in ({' union all '.join(['select -1::bigint', *map(self._ids, known)])})"

    def key(self, label: str, key: str) -> str:
        if self._user.sees_all_records:
            return "true"
        return f"{key} in (select record_key from ({self.nodes(label)}))"

    def account(self, key: str) -> str:
        """As `key`, for an account that may not be in the graph yet. It then has no jurisdiction or domain."""
        if self._user.sees_all_records:
            return "true"
        # The ids are kept in memory, since the stream's page asks every second.
        is_visible = f"{stable_id(literal('account'), key)} in ({self._ids('account')})"
        if self._stored.con.execute(f"select {self._grants(set())}").fetchall() != [(True,)]:
            return is_visible
        return f"({is_visible} or {key} not in (select record_key from ({self.rows('graph.account')})))"

    def entity(self, entity_id: str) -> str:
        """An entity is visible when one of its records is."""
        if self._user.sees_all_records:
            return "true"
        return f"{entity_id} in (select entity_id from {self._entities()} where is_visible)"

    def mixed_entities(self) -> str | None:
        """SQL for the ids of entities with both visible and hidden records, if there are any."""
        if self._user.sees_all_records:
            return None
        mixed = f"select entity_id from {self._entities()} where is_visible and not is_whole"
        return mixed if self._stored.con.execute(f"{mixed} limit 1").fetchall() else None

    def nodes(self, label: str) -> str:
        return f"from ({self.rows(f'graph.{label}')}) where {self.node(label)}"

    def _ids(self, label: str) -> str:
        if label not in self._kept:
            self._keep(label, f"select node_id from ({self.nodes(label)})")
        return f"from {self._kept[label]}"

    def _entities(self) -> str:
        if MEMBERS not in self._kept:
            members = (
                f"select entity_id, {self.key('customer', 'record_key')} as seen from ({self.rows(MEMBERS)})"
            )
            counted = "select entity_id, bool_or(seen) as is_visible, bool_and(seen) as is_whole"
            self._keep(MEMBERS, f"{counted} from ({members}) group by entity_id")
        return self._kept[MEMBERS]

    def _keep(self, name: str, query: str) -> None:
        """In memory, for this connection: most of these are needed several times in one query."""
        table = f"{CATALOG}.main.{identifier(f'{name} ever' if self._ever else name)}"
        self._stored.con.execute(f"create table {table} as {query}")
        self._kept[name] = table

    def _labels(self, label: str) -> set[str]:
        return _LABELS & {name.lower() for name in self._stored.tables[f"graph.{label}"].columns}

    def _by_labels(self, label: str) -> str:
        granted = self._grants(self._labels(label))
        if self._stored.as_then or not (self._ever or self._stored.as_of):
            return granted
        # A record that has moved out of a user's sight takes its past with it.
        versions = queries.versions(self._stored.root, self._stored.manifest.tables[f"graph.{label}"])
        return f"""{granted} and node_id in (
            select node_id from ({versions}) where _change <> 'delete'
            group by node_id having arg_max({granted}, _date))"""

    def _grants(self, columns: set[str]) -> str:
        def given(column: str) -> str:
            text = f"upper(trim({column}::varchar))" if column in columns else "null"
            return f"coalesce(nullif({text}, ''), '{UNLABELLED}')"

        tests = []
        if ALL not in self._user.jurisdictions:
            tests.append(f"{given('jurisdiction')} in ({literals(['', *self._user.jurisdictions])})")
        if ALL not in self._user.domains:
            domains = given("business_domains")
            shared = [
                f"{domains} = '{UNLABELLED}'"
                if letter == UNLABELLED
                else f"contains({domains}, {literal(letter)})"
                for letter in self._user.domains
            ]
            tests.append(f"({' or '.join(['false', *shared])})")
        return " and ".join(tests)

    def _neighbours(self, label: str) -> str:
        """The nodes of a type that an edge joins to a visible customer, account or case."""
        edges = [name for name in self._stored.types("edge") if name not in _LIKENESSES]
        owners = [name for name in _OWNERS if name in self._stored.types("node") and self._labels(name)]
        if label == "derived_entity":
            edges, owners = ["transaction"], ["account"]
        ids = " union all ".join(map(self._ids, owners))
        return " union all ".join(
            f"""select {own}_node_id from ({self.rows(f"graph.{edge}")})
            where {own}_type = {literal(label)} and {other}_node_id in ({ids})"""
            for edge in edges
            for own, other in (ENDS, ENDS[::-1])
        )
