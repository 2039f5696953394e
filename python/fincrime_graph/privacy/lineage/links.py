"""Which input rows give the properties of the shipped types. In all SQL here, `e` is the element and `r` the row."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from fincrime_graph.detect.monitoring.tables import RAISED


@dataclass(frozen=True)
class Gives:
    """A row gives a property `when` this holds, from its `column`. Of a list, it gives the `item`."""

    column: str | None
    when: str = "true"
    item: str = "null"


@dataclass(frozen=True)
class Link:
    table: str
    # The joins that lead from `e` to `r`.
    joins: str
    gives: Mapping[str, list[Gives]] = field(default_factory=dict)
    # Whether the row also gives each property that has a column's name.
    by_name: bool = True
    # Of thousands of rows that say the same, the earliest is enough.
    first_only: bool = False
    # Whether the row can belong to a record that the element's viewers may not see.
    reaches_others: bool = False
    # A table on the way that an earlier release did not publish.
    through: str = ""

    @property
    def is_own(self) -> bool:
        """Whether the row has the element's key."""
        return self.joins == _on(self.table, "r.record_key = e.record_key")


def _on(table: str, condition: str) -> str:
    return f"inner join staging.{table} as r on {condition}"


def _own(table: str, id_column: str, label: str | None = None, **gives: list[Gives]) -> Link:
    named = [Gives(label, f"r.{label} is not null"), Gives(id_column, f"r.{label} is null")]
    own = {"record_key": [Gives(id_column)], "label": named if label else [Gives(id_column)]}
    return Link(table, _on(table, "r.record_key = e.record_key"), own | gives)


def _ends(source: str, target: str) -> dict[str, list[Gives]]:
    return {"source_key": [Gives(source)], "target_key": [Gives(target)]}


def _leg(key: str, account: str, edge: str = "e") -> str:
    return _on("transactions", f"r.record_key = {edge}.{key} and r.account_key = {account}")


def _account(edge: str = "e") -> str:
    return f"if({edge}.direction = 'debit', {edge}.source_key, {edge}.target_key)"


def _currency(key: str, account: str, name: str) -> Link:
    legs = (
        f"inner join staging.transactions as leg on leg.record_key = e.{key} and leg.account_key = {account}"
    )
    gives = {name: [Gives("currency", "leg.currency is null")]}
    return Link(
        "accounts", f"{legs} {_on('accounts', 'r.record_key = leg.account_key')}", gives, by_name=False
    )


def _alerted(key: str, gives: Mapping[str, list[Gives]]) -> Link:
    """An alert's event comes from the transaction that it is about."""
    joins = f"inner join {RAISED} as alert on alert.record_key = e.{key} " + _on(
        "transactions", "r.account_key = alert.account_key and r.transaction_id = alert.transaction_id"
    )
    return Link("transactions", joins, gives, by_name=False, through=RAISED)


def _listed(name: str) -> list[Gives]:
    return [Gives(name, f"len(r.{name}) > 0", f"r.{name}")]


_NAME = [
    Gives("full_name", "r.full_name is not null"),
    *(Gives(part, f"r.full_name is null and r.{part} is not null") for part in ("given_name", "family_name")),
]
_DETAILS = {
    "name": "names",
    "address": "addresses",
    "phone": "phones",
    "email": "emails",
    "identifier": "identifiers",
}
_COUNTERPARTY = {
    "record_key": [Gives(None)],
    "label": [
        Gives(f"counterparty_{n}", f"r.counterparty_{n} = e.label") for n in ("name", "account_id", "address")
    ],
    **{
        n: [Gives(f"counterparty_{n}", f"r.counterparty_{n} = e.{n}")] for n in ("name", "address", "country")
    },
    **{n: [Gives(n, f"r.{n} = e.{n}")] for n in ("counterparty_account_id", "counterparty_institution_id")},
    **{
        others: [Gives(column, f"list_contains(e.{others}, r.{column})", f"r.{column}")]
        for others, column in (
            ("other_names", "counterparty_name"),
            ("other_addresses", "counterparty_address"),
        )
    },
}
_PAYMENTS = f"""
    inner join graph.transaction as edge
        on e.node_id = if(edge.direction = 'debit', edge.target_node_id, edge.source_node_id)
    {_leg("record_key", _account("edge"), "edge")}"""
_LISTS = {
    name: _listed(name)
    for name in ("aliases", "weak_aliases", "birth_dates", "identifiers", "countries", "addresses")
}
# What an entry's remarks say is added to its lists.
_REMARKED = {
    name: [*gives, Gives("remarks", f"r.remarks is not null and list_bool_or({said})")]
    for name, gives in _LISTS.items()
    for said in [f"list_transform(e.{name}, lambda each: contains(r.remarks, each))"]
}
_BORN = [Gives("date_of_birth", "r.date_of_birth is not null", "r.date_of_birth")]
_RELATIONSHIP = [
    Link(
        "external_relationships",
        "inner join inputs.external_relationships as r on r.relationship_key = e.edge_key",
        {
            f"{end}_key": [Gives(f"{side}_id", f"r.{side}_key = e.{end}_key") for side in ("start", "end")]
            for end in ("source", "target")
        },
    )
]
_HELD = "r.customer_key = e.source_key and r.account_key = e.target_key and concat(r.source, ':', r.role) = e.edge_key"
_RELATED = """r.customer_key = e.source_key and r.related_customer_key = e.target_key
    and concat(r.source, ':', r.relationship) = e.edge_key"""

LINKS: dict[str, list[Link]] = {
    "customer": [
        Link(
            "customers",
            _on("customers", "r.record_key = e.record_key"),
            {
                "record_key": [Gives("customer_id")],
                "name": _NAME,
                "label": [*_NAME, Gives("customer_id", "e.name is null")],
            },
        ),
        Link(
            "customer_details",
            _on("customer_details", "r.customer_key = e.record_key"),
            {
                f"other_{many}": [Gives("value", f"r.kind = '{kind}'", "r.value")]
                for kind, many in _DETAILS.items()
            },
            by_name=False,
        ),
    ],
    "account": [
        _own("accounts", "account_id", is_unknown=[Gives(None)]),
        Link(
            "transactions",
            _on("transactions", "r.account_key = e.record_key and e.is_unknown"),
            {
                name: [Gives("account_id")]
                for name in ("record_key", "label", "account_id", "source", "is_unknown")
            },
            by_name=False,
            first_only=True,
        ),
    ],
    "case": [_own("cases", "case_id")],
    "event": [
        _own("events", "event_id", "event_type"),
        _alerted(
            "record_key",
            {name: [Gives(None)] for name in ("record_key", "label", "event_id", "event_type", "source")}
            | {
                "ts": [Gives("ts")],
                "account_id": [Gives("account_id")],
                "account_key": [Gives("account_id")],
            },
        ),
    ],
    "institution": [_own("institutions", "institution_id", "name")],
    "external_entity": [_own("external_entities", "entity_id", "name")],
    "external_address": [_own("external_addresses", "address_id", "address")],
    "derived_entity": [
        Link("transactions", _PAYMENTS, _COUNTERPARTY, by_name=False, first_only=True, reaches_others=True)
    ],
    "list_entry": [
        _own(
            "list_entries",
            "entry_id",
            "name",
            **_REMARKED | {"birth_dates": _REMARKED["birth_dates"] + _BORN, "birth_periods": [Gives(None)]},
        ),
        Link(
            "list_details",
            _on("list_details", "r.entry_key = e.record_key"),
            _REMARKED | {"remarks": [Gives("remarks", "r.remarks is not null")]},
            by_name=False,
        ),
    ],
    "has_account": [
        Link("account_holders", _on("account_holders", _HELD), _ends("customer_id", "account_id"))
    ],
    "related_to": [
        Link("relationships", _on("relationships", _RELATED), _ends("customer_id", "related_customer_id"))
    ],
    "has_event": [
        _alerted("target_key", {"source_key": [Gives("account_id")], "target_key": [Gives(None)]}),
        Link(
            "events",
            _on("events", "r.record_key = e.target_key"),
            {
                "source_key": [
                    Gives(f"{kind}_id", f"e.source_type = '{kind}'") for kind in ("customer", "account")
                ],
                "target_key": [Gives("event_id")],
            },
        ),
    ],
    "in_case": [Link("events", _on("events", "r.record_key = e.source_key"), _ends("event_id", "case_id"))],
    "address_of": _RELATIONSHIP,
    "external_relationship": _RELATIONSHIP,
    "transaction": [
        Link(
            "transactions",
            _leg("record_key", _account()),
            {name: [Gives(None)] for name in ("source_key", "target_key", "is_unknown_account")}
            | {
                "record_key": [Gives("transaction_id")],
                "direction": [Gives("amount")],
                "booked_on": [Gives("ts")],
            },
        ),
        Link(
            "transactions",
            _leg("paired_record_key", "e.target_key"),
            {
                "paired_record_key": [Gives("transaction_id")],
                "paired_amount": [Gives("amount")],
                "paired_currency": [Gives("currency", "r.currency is not null")],
            },
            by_name=False,
        ),
        _currency("record_key", _account(), "currency"),
        _currency("paired_record_key", "e.target_key", "paired_currency"),
    ],
}
