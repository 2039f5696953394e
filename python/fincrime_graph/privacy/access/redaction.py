"""The SQL that turns a stored value, key or id into what a user is shown."""

import hashlib
from collections.abc import Collection, Mapping

from fincrime_graph.detect.monitoring.tables import SEVERITIES
from fincrime_graph.graph.types import ENDS, stable_id
from fincrime_graph.privacy.access.users import ALL, User
from fincrime_graph.sql import identifier, literal, literals

MASK = "****"
HIDDEN_KEY = "hidden:"
_ORIGIN = "_record_key"

_REDACTIONS = {
    "mask": f"if({{value}} is null, null, '{MASK}')",
    # The last four of a short value would be most of it.
    "last_four": f"'{MASK}' || if(length({{value}}::varchar) < 8, '', right({{value}}::varchar, 4))",
    "year_only": "year(try_cast({value} as date))",
    "pseudonym": "left(sha256({key} || lower(trim({value}::varchar))), 16)",
}


def last_four(value: str) -> str:
    return _REDACTIONS["last_four"].format(value=value)


class Redactor:
    def __init__(self, user: User, key: str, node_types: Collection[str]) -> None:
        self._user = user
        self._key = key
        self._open_types = [name for name in node_types if self.rule("node", name, "record_key") == "show"]

    def rule(self, element: str, label: str, name: str) -> str:
        if not self._user.is_redacted:
            return "show"
        for rule in self._user.rules:
            is_named = {ALL, label} & {*rule.labels} and {ALL, name.lower()} & {*rule.properties}
            if rule.element == element and is_named:
                return rule.redaction
        return "hide"

    def nodes(self, label: str, columns: Mapping[str, str]) -> dict[str, str]:
        shown = self._properties("node", label, columns)
        node_id = "node_id" if label in self._open_types else self._scrambled("node_id")
        key = "record_key" if label in self._open_types else f"'{HIDDEN_KEY}' || {node_id}"
        text = key if self.rule("node", label, "label") == "hide" else f"({shown['label']})::varchar"
        return shown | {"node_id": node_id, "record_key": key, "label": text}

    def edges(self, label: str, columns: Mapping[str, str]) -> dict[str, str]:
        shown = self._properties("edge", label, columns)
        # It is a hash of both keys, and at times of the properties.
        shown["edge_id"] = self._scrambled("edge_id") if self._user.is_redacted else "edge_id"
        for end in ENDS:
            kind, key, node_id = f"{end}_type", f"{end}_key", f"{end}_node_id"
            shown[kind] = kind
            shown[key] = self.key(kind, key, node_id)
            shown[node_id] = self._by_type(kind, node_id, self._scrambled(node_id))
        return shown

    def golden(self, columns: Mapping[str, str]) -> dict[str, str]:
        """A golden record's attributes follow the rules for customers."""
        shown = {"entity_id": "entity_id", "record_count": "record_count"}
        for column, kind in columns.items():
            name, value = column.removeprefix("all "), identifier(column)
            if name.endswith(_ORIGIN) and column.removesuffix(_ORIGIN) in columns:
                shown[column] = _each(value, kind, self.key("'customer'", _item(value, kind)))
            elif column not in shown:
                shown[column] = self._value(self.rule("node", "customer", name), value, kind)
        return shown

    def findings(self) -> dict[str, str]:
        """No rule classifies what a document holds, and a file can be named after a person."""
        fixed = {"value": "mask", "file": "pseudonym", "owner": "hide"} if self._user.is_redacted else {}
        shown = {name: self._value(redaction, name, "varchar") for name, redaction in fixed.items()}
        return shown | {"record_key": self.key("'customer'", "record_key")}

    def alerts(self, columns: Mapping[str, str]) -> dict[str, str]:
        """An alert's columns follow the rules for the event and the transaction that have the same values."""
        if not self._user.is_redacted:
            return {name: name for name in columns}
        like = {
            **dict.fromkeys(
                ("transaction_id", "related_transaction_id"), ("edge", "transaction", "transaction_id")
            ),
            **{name: ("node", "event", name) for name in ("account_id", "account_key", "ts")},
            "alert_id": ("node", "event", "event_id"),
        }
        return {name: self._value(self.rule(*each), name, columns[name]) for name, each in like.items()} | {
            "record_key": self.key("'event'", "record_key"),
            # A rule can select any text as the severity.
            "severity": f"if(list_contains([{literals(SEVERITIES)}], severity), severity, null)",
            "evidence": self._evidence(),
        }

    def _evidence(self) -> str:
        """Each key of the object follows the first rule that names it."""
        cases = "when false then null::json"
        for rule in (rule for rule in self._user.rules if rule.element == "alert"):
            redacted = f"to_json({self._value(rule.redaction, '(evidence ->> _name)', 'varchar')})"
            value = "(evidence -> _name)" if rule.redaction == "show" else redacted
            cases += (
                f" when {_among('rule', rule.labels)} and {_among('_name', rule.properties)} then {value}"
            )
        entries = f"list_transform(json_keys(evidence), lambda _name: (_name, case {cases} end))"
        return f"to_json(map_from_entries({entries}))::varchar"

    def metrics(self, group_ids: Collection[str]) -> dict[str, str]:
        """Groups of one size are numbered in the order of their stored ids, which would tell of those."""
        shown = {name: self._scrambled(name) for name in group_ids if self._user.is_redacted}
        return shown | {"node_id": self._by_type("node_type", "node_id", self._scrambled("node_id"))}

    def pseudonym(self, text: str) -> str:
        return self._value("pseudonym", f"({text})", "varchar")

    def key(self, node_type: str, key: str, node_id: str | None = None) -> str:
        """A key that no rule shows is replaced, since it can be an account number or a hash of a name."""
        hidden = self._scrambled(node_id or stable_id(node_type, key))
        return self._by_type(node_type, key, f"if({key} is null, null, '{HIDDEN_KEY}' || {hidden})")

    def _by_type(self, node_type: str, shown: str, hidden: str) -> str:
        if not self._user.is_redacted:
            return shown
        # A long `in` list becomes a join, which is paid for even where the column is not read.
        return f"if(list_contains([{literals(self._open_types)}], {node_type}), {shown}, {hidden})"

    def _properties(self, element: str, label: str, columns: Mapping[str, str]) -> dict[str, str]:
        return {
            name: self._value(self.rule(element, label, name), identifier(name), kind)
            for name, kind in columns.items()
        }

    def _value(self, redaction: str, value: str, kind: str) -> str:
        if redaction == "show":
            return value
        if redaction == "hide":
            return f"null::{kind}"
        redacted = _REDACTIONS[redaction].format(value=_item(value, kind), key=literal(self._key[:32]))
        return _each(value, kind, f"if({_item(value, kind)} is null, null, {redacted})")

    def _scrambled(self, number: str) -> str:
        """An id is a plain hash of its key, so it would confirm a guess. Joins need more speed than SHA-256 has."""
        material = hashlib.sha256(self._key.encode()).digest()
        first, *others = (f"{int.from_bytes(material[n : n + 8], 'big')}::ubigint" for n in range(0, 32, 8))
        mixed = f"xor({number}::ubigint, {first})"
        for part in others:
            mixed = f"xor(hash({mixed}), {part})"
        return f"({mixed} >> 1)::bigint"


def _among(text: str, names: Collection[str]) -> str:
    return "true" if ALL in names else f"list_contains([{literals(names)}], {text})"


def _item(value: str, kind: str) -> str:
    return "_item" if kind.endswith("[]") else value


def _each(value: str, kind: str, item: str) -> str:
    return f"list_transform({value}, lambda _item: {item})" if kind.endswith("[]") else item
