"""One row per current customer, with its entity."""


def model(dbt, session):
    from fincrime_graph.graph.types import stable_id

    dbt.config(materialized="history", unique_key="record_key")
    dbt.ref("customer")
    dbt.ref("int_records_grouped")
    entity_id = stable_id("'customer'", "coalesce(group_key, record_key)")
    groups = "graph.customer left join resolution.groups using (record_key)"
    return session.sql(f"select {entity_id} as entity_id, record_key from {groups}")
