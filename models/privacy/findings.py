"""One row per value of personal data in a document. Also writes the tables that _discovery.yml lists as sources."""


def model(dbt, session):
    from fincrime_graph.privacy.discovery.run import discover
    from fincrime_graph.run import active

    dbt.config(materialized="self_written")
    dbt.ref("customer")
    dbt.ref("accounts")
    dbt.ref("account_holders")
    dbt.ref("entity_members")
    dbt.ref("data_classes")
    dbt.ref("data_patterns")
    dbt.ref("scanner_columns")
    dbt.ref("date_formats")
    dbt.ref("placeholders")
    dbt.ref("words")
    return discover(active())
