"""What a restricted user's questions may rest on."""

from collections.abc import Callable, Collection
from dataclasses import replace

import duckdb

from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access.redaction import Redactor
from fincrime_graph.privacy.access.statement import Statement
from fincrime_graph.privacy.access.stored import Stored, substituted
from fincrime_graph.privacy.access.users import User
from fincrime_graph.sql import literals

PREFIX = "questions."
CONTACTS = "matching.contacts"
SEEDS = ("config.question_settings", "config.question_amounts", "config.ownership_words")

_REFUSED = "select error('This question needs more than this user may see.') as refused"
# Different values can be equal under these.
_MASKS = ("mask", "last_four")
_CONTACT_PARTS = {
    "phone": (),
    "other_phones": (),
    "address": ("city", "postcode"),
    "other_addresses": (),
}


def without_masks(user: User) -> User:
    """The user as a question serves them: a masked value is empty, so that no two people share it."""
    rules = [replace(rule, redaction="hide") if rule.redaction in _MASKS else rule for rule in user.rules]
    return replace(user, rules=rules)


class Questions:
    """The questions that read nothing but `tables` and each other. `rows` gives the user's SQL for such a table."""

    def __init__(self, stored: Stored, tables: Collection[str], rows: Callable[[str], str]) -> None:
        self._stored, self._tables, self._rows = stored, tables, rows
        self.names = [name for name in stored.tables if self._is_question(name)]
        self.checked: dict[str, bool] = {}

    def query(self, name: str, instead: str = "") -> str:
        """`instead` is the product's own rewording of the question's SQL, on the same tables."""
        return self._substituted(name, instead) if self.may_ask(name) else _REFUSED

    def may_ask(self, name: str) -> bool:
        if name not in self.checked:
            others = [read for read in self._stored.tables[name].reads if read in self.names]
            self.checked[name] = all(map(self.may_ask, others)) and self._is_sound(name)
        return self.checked[name]

    def reading(self, tables: Collection[str]) -> list[str]:
        """A question holds the SQL of the tables under it, so it is shown again when they are."""
        found = [name for name in self.names if {*self._stored.tables[name].reads} & {*tables}]
        return found + self.reading(found) if found else []

    def _is_question(self, name: str) -> bool:
        table = self._stored.tables.get(name)
        if not (table and table.kind == "view" and name.startswith(PREFIX)):
            return False
        return all(read in self._tables or self._is_question(read) for read in table.reads)

    def _substituted(self, name: str, instead: str = "") -> str:
        table = self._stored.tables[name]
        return substituted(
            instead or table.query, table.reads, lambda n: self.query(n) if n in self.names else self._rows(n)
        )

    def _is_sound(self, name: str) -> bool:
        """It reaches data only by naming its tables, as a user's own SQL must, and works on redacted types."""
        table, con = self._stored.tables[name], self._stored.con
        try:
            others = Statement(con, substituted(table.query, table.reads, lambda _: "select 1")).tables
            if any(not other.startswith("recurring.") for other in others):
                return False
            con.sql(self._substituted(name))
        except (Refusal, duckdb.BinderException, duckdb.CatalogException):
            return False
        return True


def contacts(rows: str, redactor: Redactor, is_redacted: bool) -> str:
    """Forms are made from the stored values, and given only where the rules let the user tell equal values."""
    if not is_redacted:
        return rows
    rules = {name: redactor.rule("node", "customer", name) for name in (*_CONTACT_PARTS, "city", "postcode")}
    compared = [name for name in _CONTACT_PARTS if rules[name] in ("show", "pseudonym")]
    shown = [name for name, parts in _CONTACT_PARTS.items() if {rules[n] for n in (name, *parts)} == {"show"}]
    # The prefix keeps these apart from the pseudonyms of whole values.
    forms = {name: redactor.pseudonym(f"'contact ' || {name}") for name in ("form", "line_form", "town_form")}
    return f"""
        select {redactor.key("'customer'", "record_key")} as record_key, kind, attribute,
            if(attribute in ({literals(["", *shown])}), value, {forms["form"]}) as value,
            {", ".join(f"{pseudonym} as {name}" for name, pseudonym in forms.items())}
        from ({rows}) where attribute in ({literals(["", *compared])})"""
