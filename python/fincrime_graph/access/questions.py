"""What a restricted user's questions may rest on."""

from dataclasses import replace

from fincrime_graph.access.redaction import Redactor
from fincrime_graph.access.statement import Statement
from fincrime_graph.access.stored import Stored, substituted
from fincrime_graph.access.users import User
from fincrime_graph.errors import Refusal
from fincrime_graph.sql import literals

PREFIX = "questions."
CONTACTS = "matching.contacts"
SEEDS = ("config.question_settings", "config.question_amounts", "config.ownership_words")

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


def is_plain(stored: Stored, name: str) -> bool:
    """Whether a view reaches data only by naming its tables, as a user's own SQL must."""
    table = stored.tables[name]
    try:
        named = Statement(stored.con, substituted(table.query, table.reads, lambda _: "select 1")).tables
    except Refusal:
        return False
    return all(each.startswith("recurring.") for each in named)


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
