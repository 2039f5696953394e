"""One row per fault in the matching seeds. Any row stops the run."""


def model(dbt, session):
    import pyarrow as pa

    from fincrime_graph.matching.checks import problems
    from fincrime_graph.matching.rulesets import Seeds

    dbt.config(materialized="gate")
    dbt.ref("nodes")
    seeds = Seeds.read(dbt.ref("rulesets"), dbt.ref("rules"), dbt.ref("comparisons"))
    return session.from_arrow(pa.table({"message": pa.array(problems(session, seeds), pa.string())}))
