"""The SQL that makes golden records out of any relation of members."""

from collections.abc import Iterator

from fincrime_graph.entities.rules import ALL_DISTINCT, Attribute, Rule, Survival
from fincrime_graph.sql import identifier, literal, literals

_GAP = r"[[:punct:][:space:]\x{a0}\x{2010}-\x{2015}]*"
# Such as 00000 and xxx-xxx.
_FILLERS = [f"({mark}{_GAP}){{5,}}" for mark in "0123456789x"]
_CAN_BE_PLACEHOLDERS = ("VARCHAR", "DATE")
# An attribute's quality in a record. The lowest wins.
_REAL, _PLACEHOLDER, _EMPTY = range(3)
# A rank is one number, which sorts several times faster than a row. No count or length comes near this.
_STEP = 2**26

# What each rule would have lowest. A window would sort every column once for each attribute.
_MEASURES = {
    "latest": "0",
    "source_precedence": "coalesce(list_position([{sources}], lower(source)), {unlisted})",
    "most_common": "-(select count(*) {others} and lower(other.{value}::varchar) = lower(members.{value}::varchar))",
    "longest": "-length({value}::varchar)",
    "highest": "({value} < (select max(other.{value}) {others} and other.{quality} = members.{quality}))::integer",
}


def golden_records(survival: Survival, members: str) -> str:
    """One row per entity: `entity_id`, `record_count`, and each attribute with the record that it came from.

    `members` is a query with the columns of graph.customer and `changed_on`, the date on which the record last
    changed. Its `member_of` is the entity's id. Leave members out, and no trace of them is in the result.
    """
    chosen = {f"rank_{n}": rule for n, rule in enumerate(survival.rules) if rule.way != ALL_DISTINCT}
    together = {rank: rule for rank, rule in chosen.items() if len(rule.attributes) > 1}
    pattern = literal(_placeholder_pattern(survival.placeholders))
    values = [f"{identifier(each.name)} as {_value(each)}" for each in survival.attributes]
    qualities = [
        f"{_quality_of(identifier(each.name), each.type, pattern)} as {_quality(each)}"
        for rule in chosen.values()
        for each in rule.attributes
    ]
    ranks = [f"{_rank(rule)} as {rank}" for rank, rule in chosen.items()]
    firsts = [
        f"arg_min_null(if({_quality(each)} = {_REAL}, {_value(each)}, null), {rank}) as {_first(each)}"
        for rank, rule in together.items()
        for each in rule.attributes
    ]
    reranked = [f"{_fullest(rule, rank)} as {rank}" for rank, rule in together.items()]
    winners = [column for rank, rule in chosen.items() for column in _winners(rule, rank)]
    lists = [f"left join ({_all_distinct(each, pattern)}) using (entity_id)" for each in survival.gathered]
    columns = [identifier(name) for each in survival.attributes for name in (each.column, each.origin)]
    return f"""
        with members as materialized (
            select
                member_of as entity_id, record_key, source, {", ".join(values + qualities)},
                count(*) over (partition by member_of) as record_count,
                row_number() over (
                    partition by member_of
                    order by updated_at desc nulls last, if(updated_at is null, changed_on, null) desc, record_key
                ) as recency
            from ({members})
        ),
        ranked as materialized (select {", ".join(["*", *ranks])} from members),
        firsts as (select {", ".join(["entity_id", *firsts])} from ranked group by entity_id),
        winners as (
            select {", ".join(["entity_id", "count(*)::integer as record_count", *winners])}
            from (
                select * replace ({", ".join(["recency as recency", *reranked])})
                from ranked inner join firsts using (entity_id)
            )
            group by entity_id
        )
        select entity_id, record_count, {", ".join(columns)} from winners {" ".join(lists)}
    """


def lone_records(survival: Survival, members: str) -> str:
    """What `golden_records` gives for entities of one record each, with nothing to compute."""
    columns = []
    for each in survival.attributes:
        value = identifier(each.name)
        origin = f"if({value} is null, null, record_key)"
        if each.is_list:
            origin = f"list_transform({value}, lambda _: record_key)"
        elif each in survival.gathered:
            value, origin = as_list(value), as_list(origin)
        columns += [f"{value} as {identifier(each.column)}", f"{origin} as {identifier(each.origin)}"]
    return f"select member_of as entity_id, 1 as record_count, {', '.join(columns)} from ({members})"


def as_list(value: str) -> str:
    return f"if({value} is null, null, [{value}])"


def _placeholder_pattern(placeholders: list[str]) -> str:
    """One pattern fails on a real value's first letters, which is ten times quicker than normalising it."""
    spelled = ["".join(mark + _GAP for mark in text.lower() if mark.isalnum()) for text in placeholders]
    return f"(?i){_GAP}({'|'.join([*spelled, *_FILLERS])})?"


def _quality_of(value: str, kind: str, pattern: str) -> str:
    is_placeholder = (
        f"regexp_full_match({value}::varchar, {pattern})" if kind in _CAN_BE_PLACEHOLDERS else False
    )
    return (
        f"case when {value} is null then {_EMPTY} when {is_placeholder} then {_PLACEHOLDER} else {_REAL} end"
    )


def _rank(rule: Rule) -> str:
    lead = rule.attributes[0]
    measure = _MEASURES[rule.way].format(
        others="from members as other where other.entity_id = members.entity_id",
        value=_value(lead),
        quality=_quality(lead),
        sources=literals(rule.sources),
        unlisted=len(rule.sources) + 1,
    )
    # Without its lead, a record with any real part still beats one with none.
    quality = f"if({_quality(lead)} = {_REAL}, 0, if({_real_parts(rule)} > 0, 1, 1 + {_quality(lead)}))"
    return f"({quality}::bigint * {_STEP} + coalesce({measure}, 0)) * {_STEP} + recency"


def _fullest(rule: Rule, rank: str) -> str:
    """A record that has all the real parts of the first in rank, and more, takes its place."""
    differs = " or ".join(
        f"({_first(each)} is not null and lower({_value(each)}::varchar) is distinct from lower({_first(each)}::varchar))"
        for each in rule.attributes
    )
    return f"if({differs}, null, {rank} - {_real_parts(rule)}::bigint * {8 * _STEP**2})"


def _winners(rule: Rule, rank: str) -> Iterator[str]:
    for each in rule.attributes:
        yield f"arg_min_null({_value(each)}, {rank}) as {identifier(each.column)}"
        yield f"arg_min_null(if({_value(each)} is null, null, record_key), {rank}) as {identifier(each.origin)}"


def _all_distinct(attribute: Attribute, pattern: str) -> str:
    value = f"unnest({_value(attribute)})" if attribute.is_list else _value(attribute)
    return f"""
        select
            entity_id,
            list(value order by value) as {identifier(attribute.column)},
            list(record_key order by value) as {identifier(attribute.origin)}
        from (
            select entity_id, value, arg_min(record_key, recency) as record_key
            from (select entity_id, record_key, record_count, recency, {value} as value from members)
            where value is not null
                and (record_count = 1 or {_quality_of("value", attribute.type.removesuffix("[]"), pattern)} = {_REAL})
            group by entity_id, value
        )
        group by entity_id
    """


def _real_parts(rule: Rule) -> str:
    return f"({' + '.join(f'({_quality(each)} = {_REAL})::integer' for each in rule.attributes)})"


# A source's column can have any name, so those in between have a space in theirs.
def _value(attribute: Attribute) -> str:
    return identifier(f"value {attribute.name}")


def _quality(attribute: Attribute) -> str:
    return identifier(f"quality {attribute.name}")


def _first(attribute: Attribute) -> str:
    return identifier(f"first {attribute.name}")
