"""What two records showed when they were decided, and what has changed since.

Cleared hits are stored with these digests. A change in how they are made would reopen every one.
"""

import re

from fincrime_graph.graph.types import stable_id
from fincrime_graph.screening.parties import ENTRIES, SUBJECTS
from fincrime_graph.sql import literals

LIST_TYPES = ("list_entry", "external_entity")
NODE_IDS = f"unnest([{stable_id('left_type', 'left_key')}, {stable_id('right_type', 'right_key')}])"
_SCREENED_TEXTS = ("names", "weak_names", "identifiers", "countries", "addresses")
_AGREEING = ("names", "birth_dates", "identifiers", "phones", "emails", "addresses")
# People move and change their numbers, so only these speak against an approval.
_DIFFERING = {"names": "name_words", "birth_dates": "birth_dates", "identifiers": "identifiers"}

_NODE_TABLE = re.compile(r"graph\.(\w+)")
_CONTACTS = r"""
    select
        'customer' as node_type,
        record_key,
        [right(regexp_replace(one, '\D', '', 'g'), 9) for one in list_concat([phone], other_phones)] as phones,
        list_concat([email], other_emails) as emails
    from graph.customer"""
_PARTIES = f"""
    select * rename (record_type as node_type) from ({SUBJECTS})
    union all by name
    select * rename (list_type as node_type, list_key as record_key) from ({ENTRIES})"""


def _plain(texts: str) -> str:
    """A list's distinct values, whatever their letter case, spacing, punctuation and order."""
    letters = r"nullif(regexp_replace(lower(nfc_normalize(one)), '[^\pL\pM\pN]+', '', 'g'), '')"
    return f"coalesce(list_sort(list_distinct([{letters} for one in {texts}])), [])"


def _facts(nodes: str, wanted: str) -> str:
    """A query for the comparable values of the nodes that meet a condition on `node_type` and `node_id`."""
    query = rf"""
        select
            node_type,
            record_key,
            kind,
            {", ".join(f"{_plain(name)} as {name}" for name in (*_SCREENED_TEXTS, "phones", "emails"))},
            {_plain("[day.first::varchar || day.last::varchar for day in birth_dates]")} as birth_dates,
            regexp_extract_all(lower(array_to_string(parties.names, ' ')), '[\pL\pN]+') as name_words
        from wanted_nodes
        left join ({_PARTIES}) as parties using (node_type, record_key)
        left join ({_CONTACTS}) using (node_type, record_key)"""
    # Each table is read once, and narrowed before any work is done on its rows.
    narrowed = [
        f"wanted_{name} as (select * exclude (node_type) from (select *, '{name}' as node_type from graph.{name}) "
        f"where {wanted})"
        for name in sorted(set(_NODE_TABLE.findall(query)))
    ]
    query = _NODE_TABLE.sub(r"wanted_\1", query)
    return f"with wanted_nodes as (from {nodes} where {wanted}), {', '.join(narrowed)} {query}"


def observed(pairs: str, nodes: str = "graph.nodes", wanted: str = "") -> str:
    """`pairs` with `now`: what `seen` would be today, or null if a node is missing.

    A few nodes are found sooner by a condition of constants that they meet.
    """
    wanted = wanted or f"node_id in (select {NODE_IDS} from ({pairs}))"
    screened = [
        f"{side}.{name}" for side in ("one", "other") for name in ("kind", "birth_dates", *_SCREENED_TEXTS)
    ]
    agreed = [f"if(list_has_any(one.{name}, other.{name}), '{name}', null)" for name in _AGREEING]
    differed = [
        f"""if(
            len(one.{values}) > 0 and len(other.{values}) > 0 and not list_has_any(one.{values}, other.{values}),
            '{name}', null
        )"""
        for name, values in _DIFFERING.items()
    ]
    return f"""
        with records as materialized ({_facts(nodes, wanted)})
        select pairs.*, if(one.record_key is null or other.record_key is null, null, {{
            'particulars': if(
                right_type in ({literals(LIST_TYPES)}),
                md5(json_array(left_key, right_key, {", ".join(screened)})),
                null
            ),
            'agreed': list_sort(list_distinct([{", ".join(agreed)}])),
            'differed': list_sort(list_distinct([{", ".join(differed)}]))
        }}) as now
        from ({pairs}) as pairs
        left join records as one on left_type = one.node_type and left_key = one.record_key
        left join records as other on right_type = other.node_type and right_key = other.record_key"""


def examined(verdicts: str, nodes: str = "graph.nodes") -> str:
    """Verdicts with whether their records are there, have changed, and now speak against them."""

    def newly(how: str, words: str) -> str:
        names = f"[name for name in now.{how} if not list_contains(seen.{how}, name)]"
        return f"replace(nullif(array_to_string({names}, ', '), ''), '_', ' ') || ' now {words}'"

    return f"""
        select
            * exclude (now),
            now is not null as is_present,
            coalesce(now.particulars <> seen.particulars, false) as is_changed,
            if(is_match, {newly("differed", "differ")}, {newly("agreed", "agree")}) as new_evidence
        from ({observed(verdicts, nodes)})"""


def sight(run_id: str) -> str:
    """SQL for `seen`, from `now` and SQL for the run whose records those are."""
    return f"if(now is null, null, struct_insert(now, run_id := {run_id}))"
