"""One row per current party record, with its entity. Also writes the tables that _resolution.yml lists as sources."""


def model(dbt, session):
    from fincrime_graph.resolve.entities.run import keep_entities
    from fincrime_graph.run import active

    dbt.config(materialized="self_written")
    dbt.ref("customer")
    dbt.ref("int_records_grouped")
    dbt.ref("verdicts")
    dbt.ref("survival")
    dbt.ref("sources")
    dbt.ref("placeholders")
    return keep_entities(active())
