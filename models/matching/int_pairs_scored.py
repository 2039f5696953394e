"""One row per ruleset and pair of nodes that reaches review. Also writes the sources in _matching.yml."""


def model(dbt, session):
    from fincrime_graph.resolve.matching.normalise import Normaliser
    from fincrime_graph.resolve.matching.rulesets import Seeds
    from fincrime_graph.resolve.matching.run import score_pairs
    from fincrime_graph.run import active

    dbt.config(materialized="self_written", meta={"rebuilt_by": ["skip_index"]})
    dbt.ref("int_nodes_loaded")
    dbt.ref("ruleset_problems")
    run = active()
    seeds = Seeds.read(dbt.ref("rulesets"), dbt.ref("rules"), dbt.ref("comparisons"), dbt.ref("pipelines"))
    normaliser = Normaliser(dbt.ref("words").to_arrow_table(), dbt.ref("placeholders").to_arrow_table())
    return score_pairs(run, seeds.enabled(), normaliser, run.project.library)
