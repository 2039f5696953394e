"""Groups the records of one party. Writes the tables that _grouping.yml lists as sources."""


def model(dbt, session):
    from fincrime_graph.resolve.matching.rulesets import Seeds
    from fincrime_graph.resolve.resolution.run import resolve
    from fincrime_graph.run import active

    dbt.config(materialized="stored", meta={"rebuilt_by": ["train", "skip_index"]})
    dbt.ref("customer")
    dbt.ref("int_pairs_scored")
    dbt.ref("party_attributes")
    dbt.ref("words")
    dbt.ref("placeholders")
    dbt.ref("sounds")
    dbt.ref("nicknames")
    dbt.ref("common_words")
    dbt.ref("verdicts")
    run = active()
    seeds = Seeds.read(dbt.ref("rulesets"), dbt.ref("rules"), dbt.ref("comparisons"), dbt.ref("pipelines"))
    resolve(run, seeds, run.project.library)
    return session.sql("select count(*) as grouped_records from resolution.groups")
