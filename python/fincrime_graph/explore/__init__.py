"""Reading the published graph: search, paths, questions, Cypher, Python and exports."""
