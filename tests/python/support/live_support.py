"""Accounts and changes for the `staffed` bank, published without the cost of a run."""

from datetime import date

import duckdb

from fincrime_graph.graph.types import stable_id
from fincrime_graph.storage.warehouse.draft import open_draft

CARD = "4929123456784321"
# JOINT is British and has a holder in each country. M1 holds it by the word of two sources.
_ACCOUNTS = f"""values
    ('bank:JOINT', '{CARD}', 'GB'), ('bank:US', '{CARD}', 'US'), ('bank:SHORT', '1234567', 'GB'),
    ('bank:HUGO', null, 'GB'), ('other:ELSEWHERE', '{CARD}', 'GB')"""
_HOLDINGS = """values
    ('bank:M1', 'bank:JOINT', 'joint', 'bank'), ('bank:M1', 'bank:JOINT', 'joint', 'crm'),
    ('bank:M2', 'bank:JOINT', 'primary', 'bank'), ('bank:S2', 'bank:US', 'primary', 'bank'),
    ('bank:H1', 'bank:HUGO', 'primary', 'bank')"""


def republish(project, queries, day=date(2024, 1, 4)):
    with duckdb.connect() as con, open_draft(con, project.warehouse, day) as draft:
        for name, query in queries.items():
            draft.write_history(name, query, draft.tables[name].key)
        draft.folder.publish(draft.manifest)


def plant_accounts(project):
    """And `una`, an investigator in GB who also sees records without a jurisdiction."""
    accounts = f"""
        from graph.account union all by name
        select *, {stable_id("'account'", "record_key")} as node_id, split_part(record_key, ':', 2) as account_id,
            account_id as label, 'debit' as card_type, 'R' as business_domains, false as is_unknown
        from ({_ACCOUNTS}) as planted (record_key, card_number, jurisdiction)"""
    holdings = f"""
        from graph.has_account union all by name
        select *, 'customer' as source_type, 'account' as target_type, row_number() over () as edge_id,
            {stable_id("'customer'", "source_key")} as source_node_id,
            {stable_id("'account'", "target_key")} as target_node_id
        from ({_HOLDINGS}) as planted (source_key, target_key, role, edge_key)"""
    customers = (
        "select * replace (if(record_key = 'bank:M1', '01632 960001', phone) as phone) from graph.customer"
    )
    users = """
        from config.users union all
        select * replace ('una' as user_name, 'GB|-' as jurisdictions) from config.users where user_name = 'gwen'"""
    republish(
        project,
        {
            "graph.account": accounts,
            "graph.has_account": holdings,
            "graph.customer": customers,
            "config.users": users,
        },
    )
