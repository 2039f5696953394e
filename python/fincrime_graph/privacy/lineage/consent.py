"""The views of consent. They store nothing: the history of what was received already holds every event."""

from fincrime_graph.ingest.landing.config import Feed
from fincrime_graph.privacy.lineage.purposes import PURPOSES, spelled
from fincrime_graph.resolve.entities.tables import MEMBERS, RETIRED
from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import history_name, no_rows

CONSENTS, ENTITY_CONSENTS = "privacy.consents", "privacy.entity_consents"
PURPOSE_ENTITIES, PURPOSE_RECORDS = "privacy.purpose_entities", "privacy.purpose_records"

_RECEIVED = {
    **dict.fromkeys(["record_key", "source", "purpose"], "varchar"),
    **{"granted": "boolean", "ts": "timestamp", "source_file": "varchar", "source_line": "bigint"},
    "_date": "date",
}

# A later version of an event corrects it, and an extract that omits it does not.
_EVENTS = f"""
    with events as (
        from ({{received}})
        qualify row_number() over (
            partition by record_key, source, purpose, ts order by _date desc, granted, source_file, source_line
        ) = 1
    )
    select
        record_key, {spelled("purpose")} as purpose, granted, ts, coalesce(is_listed, false) as is_listed,
        source, source_file, source_line
    from events
    left join (select customer_key as record_key, source, purpose, ts, true as is_listed from inputs.consents)
        using (record_key, source, purpose, ts)"""

# A record that has left still speaks for the entity that it was last in, or its withdrawal would leave with it.
_ENTITY_CONSENTS = f"""
    with departed as (
        select record_key, arg_max(entity_id, _date) as entity_id
        from {history_name(MEMBERS)} anti join {MEMBERS} using (record_key)
        where _change <> 'delete'
        group by record_key
    ),
    speakers as (
        select record_key, entity_id, true as is_member from {MEMBERS}
        union all
        select record_key, if(retired_id is null, departed.entity_id, retired.entity_id), false
        from departed left join {RETIRED} as retired on departed.entity_id = retired_id
    ),
    events as (
        select entity_id, purpose, granted, ts, is_member and is_listed as is_standing
        from {CONSENTS} inner join speakers using (record_key)
        where not granted or ts < business_date() + 1
    )
    select
        entity_id,
        purpose,
        max(ts) filter (granted and is_standing) as granted_at,
        max(ts) filter (not granted) as withdrawn_at,
        coalesce(granted_at > coalesce(withdrawn_at, '-infinity'), false) as granted
    from events semi join {MEMBERS} using (entity_id)
    group by entity_id, purpose"""

_PURPOSE_RECORDS = f"""
    select purposes.purpose, members.entity_id, members.record_key
    from {MEMBERS} as members
    cross join ({PURPOSES}) as purposes
    left join {ENTITY_CONSENTS} as consents
        on members.entity_id = consents.entity_id and purposes.purpose = consents.purpose
    where case lawful_basis
        when 'consent' then granted
        when 'legitimate_interests' then granted or withdrawn_at is null
        else true
    end"""


def write_views(draft: Draft, feeds: list[Feed]) -> None:
    received = [
        f"""select {literal(f"{feed.refers_to}:")} || customer_id, {literal(feed.source)},
            purpose, granted, ts, source_file, source_line, _date
        from {history_name(feed.history)} where _change <> 'delete'"""
        for feed in feeds
        if feed.input_table == "consents" and feed.history in draft.tables
    ]
    events = _EVENTS.replace("{received}", " union all ".join([no_rows(_RECEIVED), *received]))
    draft.write_view(CONSENTS, events)
    draft.write_view(ENTITY_CONSENTS, _ENTITY_CONSENTS)
    draft.write_view(PURPOSE_RECORDS, _PURPOSE_RECORDS)
    draft.write_view(PURPOSE_ENTITIES, f"select distinct purpose, entity_id from {PURPOSE_RECORDS}")
