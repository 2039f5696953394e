"""The graph as files for other systems. See docs/reference/export.md.

from fincrime_graph.explore.export.run import export

exported = export(warehouse, "neo4j", folder, user="ann")
"""

from enum import StrEnum

RECIPIENT = "Graph export"
PURPOSE = "financial_crime"


class Format(StrEnum):
    pgx = "pgx"
    neo4j = "neo4j"
    parquet = "parquet"
    graphml = "graphml"
    rdf = "rdf"
