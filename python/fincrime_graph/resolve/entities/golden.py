"""The SQL that makes golden records out of any relation of members."""

from collections.abc import Iterator

from fincrime_graph.resolve.entities.rules import ALL_DISTINCT, Attribute, Rule, Survival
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

    `members` is a query with the columns of graph.customer, `_entity_id`, and `_date`, on which the record last
    changed. Leave members out, and no trace of them is in the result.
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
        f"arg_min_null(if({_is_real(each)}, {_value(each)}, null), {rank}) as {_first(each)}"
        for rank, rule in together.items()
        for each in rule.attributes
    ]
    fillers = [f"{_filler_rank(rule, rank)} as filler_{rank}" for rank, rule in together.items()]
    winners = [column for rank, rule in chosen.items() for column in _winners(rule, rank)]
    lists = [f"left join ({_all_distinct(each, pattern)}) using (entity_id)" for each in survival.gathered]
    columns = [identifier(name) for each in survival.attributes for name in (each.column, each.origin)]
    return f"""
        with members as materialized (
            select
                _entity_id as entity_id, record_key, source, {", ".join(values + qualities)},
                count(*) over (partition by _entity_id) as record_count,
                row_number() over (
                    partition by _entity_id
                    order by updated_at desc nulls last, if(updated_at is null, _date, null) desc, record_key
                ) as recency
            from ({members})
        ),
        ranked as materialized (select {", ".join(["*", *ranks])} from members),
        firsts as (select {", ".join(["entity_id", *firsts])} from ranked group by entity_id),
        winners as (
            select {", ".join(["entity_id", "count(*)::integer as record_count", *winners])}
            from (select {", ".join(["*", *fillers])} from ranked inner join firsts using (entity_id))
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
    return f"select _entity_id as entity_id, 1 as record_count, {', '.join(columns)} from ({members})"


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
    # Without its lead, a record with any real part still beats one with none.
    any_real = " or ".join(map(_is_real, rule.attributes))
    rank = f"case when {_is_real(lead)} then 0 when {any_real} then 1 else 1 + {_quality(lead)} end::hugeint"
    for way in (rule.way, rule.tie_break):
        measure = _MEASURES[way].format(
            others="from members as other where other.entity_id = members.entity_id",
            value=_value(lead),
            quality=_quality(lead),
            sources=literals(rule.sources),
            unlisted=len(rule.sources) + 1,
        )
        rank = f"({rank} * {_STEP} + coalesce({measure}, 0))"
    return f"{rank} * {_STEP} + recency"


def _filler_rank(rule: Rule, rank: str) -> str:
    """The parts that the first in rank lacks come from one record that has its lead and contradicts no part."""
    lead = rule.attributes[0]
    same = {
        each: f"lower({_first(each)}::varchar) = lower({_value(each)}::varchar)" for each in rule.attributes
    }
    agrees = " and ".join([same[lead], *(f"coalesce({same[e]} or not {_is_real(e)}, true)" for e in same)])
    added = " + ".join(f"({_first(each)} is null and {_is_real(each)})::integer" for each in same)
    return (
        f"case when {_first(lead)} is null then {rank} when {agrees} then {rank} - ({added}) * {_STEP**4} end"
    )


def _winners(rule: Rule, rank: str) -> Iterator[str]:
    for each in rule.attributes:
        order = rank if each is rule.attributes[0] else f"if({_first(each)} is null, filler_{rank}, {rank})"
        origin = f"if({_value(each)} is null, null, record_key)"
        yield f"arg_min_null({_value(each)}, {order}) as {identifier(each.column)}"
        yield f"arg_min_null({origin}, {order}) as {identifier(each.origin)}"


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


def _is_real(attribute: Attribute) -> str:
    return f"{_quality(attribute)} = {_REAL}"


# A source's column can have any name, so those in between have a space in theirs.
def _value(attribute: Attribute) -> str:
    return identifier(f"value {attribute.name}")


def _quality(attribute: Attribute) -> str:
    return identifier(f"quality {attribute.name}")


def _first(attribute: Attribute) -> str:
    return identifier(f"first {attribute.name}")
