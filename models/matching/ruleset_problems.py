"""One row per fault in the matching seeds. Any row stops the run."""


def model(dbt, session):
    import pyarrow as pa

    from fincrime_graph.resolve.matching.checks import attribute_problems, problems
    from fincrime_graph.resolve.matching.rulesets import Seeds

    dbt.config(materialized="gate")
    dbt.ref("int_nodes_loaded")
    dbt.ref("sources")
    seeds = Seeds.read(dbt.ref("rulesets"), dbt.ref("rules"), dbt.ref("comparisons"), dbt.ref("pipelines"))
    attributes = dbt.ref("party_attributes").to_arrow_table().to_pylist()
    found = problems(session, seeds) + attribute_problems(session, attributes)
    return session.from_arrow(pa.table({"message": pa.array(found, pa.string())}))
