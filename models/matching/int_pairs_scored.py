"""One row per ruleset and pair of nodes that reaches review. Also writes matching.statistics."""


def model(dbt, session):
    from fincrime_graph.matching.engine import score_rulesets
    from fincrime_graph.matching.normalise import Normaliser
    from fincrime_graph.matching.report import keep_statistics
    from fincrime_graph.matching.rulesets import Seeds
    from fincrime_graph.run import active

    dbt.config(materialized="stored")
    dbt.ref("int_nodes_loaded")
    dbt.ref("ruleset_problems")
    run = active()
    seeds = Seeds.read(dbt.ref("rulesets"), dbt.ref("rules"), dbt.ref("comparisons"), dbt.ref("pipelines"))
    normaliser = Normaliser(dbt.ref("words").to_arrow_table(), dbt.ref("placeholders").to_arrow_table())
    pairs, statistics = score_rulesets(
        session, seeds.enabled(), normaliser, run.draft.scratch / "pairs.parquet"
    )
    keep_statistics(run, statistics)
    return pairs
