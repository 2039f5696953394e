"""One row per purpose and party record that may be used for it. Also writes the views that _lineage.yml lists."""


def model(dbt, session):
    from fincrime_graph.ingest.landing.config import read_config
    from fincrime_graph.privacy.lineage import consent, sharing
    from fincrime_graph.run import active

    dbt.config(materialized="self_written")
    dbt.ref("consents")
    dbt.ref("sharing")
    dbt.ref("entity_members")
    dbt.ref("purposes")
    draft = active().draft
    consent.write_views(draft, read_config(session).feeds)
    draft.write_view(sharing.SHARING, sharing.PUBLISHED)
    return "views"
