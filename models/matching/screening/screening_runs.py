"""One row per business date and list screened against. Also writes the tables of the schema `screening`."""


def model(dbt, session):
    from fincrime_graph.run import active
    from fincrime_graph.screening.run import screen_parties

    dbt.config(materialized="log", schema="audit")
    dbt.ref("int_nodes_loaded")
    dbt.ref("lists")
    dbt.ref("words")
    dbt.ref("sounds")
    dbt.ref("nicknames")
    dbt.ref("common_words")
    dbt.ref("placeholders")
    run = active()
    return screen_parties(run, run.project.library)
