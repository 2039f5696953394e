"""The views that the input and audit models read."""

from collections.abc import Collection

from fincrime_graph.ingest.landing.audit import Receipt, read_receipts
from fincrime_graph.ingest.landing.config import Config, Feed
from fincrime_graph.ingest.landing.contract import ORIGIN, staged_columns
from fincrime_graph.sql import identifier, literal, literals
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows, replace_table
from fincrime_graph.storage.warehouse.touched import before_and_after, touched_rows

# One row per extract that is expected or has a greatest age.
FRESHNESS = """
    with newest as (
        select source, input_table, split_part(part, ':', 1) as part, max(folder_date) as newest_date
        from landing.files
        where status = 'loaded'
        group by all
    )
    select
        watched.source,
        watched.extract,
        watched.input_table,
        newest.newest_date,
        {day} - newest.newest_date as age_days,
        watched.max_age_days,
        case
            when newest.newest_date is null then if(watched.expected, 'missing', 'not sent')
            when age_days > watched.max_age_days then 'stale'
            else 'fresh'
        end as status
    from ({watched}) as watched
    left join newest using (source, input_table, part)
"""
_WATCHED = {
    **dict.fromkeys(["source", "extract", "input_table", "part"], "varchar"),
    "expected": "boolean",
    "max_age_days": "integer",
}


def write_views(draft: Draft, config: Config, receipts: Collection[Receipt]) -> None:
    """`staging.<table>` holds every source's current rows of one input table, if there are any."""
    for table in config.contract:
        feeds, types = _staged(config, table)
        branches = [_current(draft, feed, types, receipts) for feed in feeds if feed.history in draft.tables]
        draft.write_view(f"staging.{table}", "\nunion all\n".join(branches) or no_rows(types))

    watched = [
        f"select {literals([e.source, e.extract, e.input_table, e.base_part, e.expected, e.max_age_days])}"
        for feed in config.feeds
        for e in feed.extracts
        if feed.enabled and (e.expected or e.max_age_days is not None)
    ]
    query = FRESHNESS.format(day="business_date()", watched=" union all ".join([no_rows(_WATCHED), *watched]))
    draft.write_view("landing.freshness", query)


def touched_inputs(draft: Draft, config: Config, table: str) -> str:
    """SQL for the rows of `staging.<table>` that this date may have changed, as they were and as they are."""
    feeds, types = _staged(config, table)
    branches = [
        f"select {_columns(draft, feed, types)} from ({touched_rows(draft, feed.history, feed.identity)})"
        for feed in feeds
        if feed.history in draft.tables and draft.today(feed.history)
    ]
    return " union all ".join(branches) or no_rows(types)


def signed_inputs(draft: Draft, config: Config, table: str) -> str:
    """SQL for the rows that this date added to `inputs.<table>`, with a `sign` of 1, and ended, with -1."""
    feeds, types = _staged(config, table)
    receipts, staged = read_receipts(draft), f"staging.{table}"
    sides: dict[int, list[str]] = {1: [], -1: []}
    for feed in feeds:
        if feed.history in draft.tables and draft.today(feed.history):
            # A row can hide or uncover one of another part, which did not change.
            shared = feed.identity if len(_parts(feed, receipts)) > 1 else None
            query = _current(draft, feed, types, receipts)
            for sign, rows in zip((-1, 1), before_and_after(draft, feed.history, shared), strict=True):
                sides[sign].append(replace_table(query, feed.history, f"({rows})"))

    def as_input(branches: list[str]) -> str:
        rows = " union all ".join(branches) or no_rows(types)
        return replace_table(draft.tables[f"inputs.{table}"].query, staged, f"({rows})")

    return " union all ".join(f"select *, {sign} as sign from ({as_input(sides[sign])})" for sign in sides)


def _staged(config: Config, table: str) -> tuple[list[Feed], dict[str, str]]:
    feeds = [feed for feed in config.feeds if feed.input_table == table]
    return feeds, staged_columns([*config.contract[table], *(c for feed in feeds for c in feed.columns)])


def _columns(draft: Draft, feed: Feed, types: dict[str, str]) -> str:
    stored = draft.tables[feed.history].columns
    own = [name for name in [*(column.name for column in feed.columns), *ORIGIN] if name in stored]
    values = {name: identifier(name) for name in own}
    values["source"] = literal(feed.source)
    for column in feed.columns:
        if column.key_name:
            source = feed.source if column.key_name == "record_key" else feed.refers_to
            values[column.key_name] = f"{literal(f'{source}:')} || {values.get(column.name, 'null')}"
    return ", ".join(
        f"try_cast({values.get(name, 'null')} as {kind}) as {identifier(name)}"
        for name, kind in types.items()
    )


def _parts(feed: Feed, receipts: Collection[Receipt]) -> set[str]:
    return {r.part for r in receipts if (r.source, r.input_table) == (feed.source, feed.input_table)}


def _current(draft: Draft, feed: Feed, types: dict[str, str], receipts: Collection[Receipt]) -> str:
    query = f"select {_columns(draft, feed, types)} from {feed.history} as kept"
    parts = _parts(feed, receipts)
    if len(parts) < 2:
        return query
    by_rank = sorted(parts, key=lambda part: (feed.rank(part), part))
    ranked = literals(by_rank)
    same = " and ".join(f"other.{name} = kept.{name}" for name in map(identifier, feed.identity))
    return f"""{query} anti join {feed.history} as other on {same}
        and list_position([{ranked}], other.source_part) > list_position([{ranked}], kept.source_part)"""
