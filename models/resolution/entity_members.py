"""One row per current customer, with its entity. Also writes the tables that _resolution.yml lists as sources."""


def model(dbt, session):
    from fincrime_graph.matching.rulesets import Seeds
    from fincrime_graph.resolution.run import resolve
    from fincrime_graph.run import active

    dbt.config(materialized="history", unique_key="record_key", meta={"rebuilt_by": "train"})
    dbt.ref("customer")
    dbt.ref("int_pairs_scored")
    dbt.ref("party_attributes")
    dbt.ref("words")
    dbt.ref("placeholders")
    dbt.ref("sounds")
    dbt.ref("nicknames")
    dbt.ref("common_words")
    return resolve(active(), Seeds.read(dbt.ref("rulesets"), dbt.ref("rules"), dbt.ref("comparisons")))
