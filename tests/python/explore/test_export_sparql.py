import re

import duckdb
import pyoxigraph
import pytest

from fincrime_graph.explore.export.rdf import for_sparql


@pytest.mark.parametrize("text", ["\\u0041", "C:\\Users\\U00000041", "\\\\u005C\\u0022", "\\\x01u", "\\"])
def test_a_delta_reads_the_same_when_escapes_are_replaced_before_parsing(text):
    """As SPARQL 1.1 has it in section 19.2. Oxigraph replaces them while it parses."""
    (written,) = duckdb.execute(f"select {for_sparql('to_json($1::varchar)::varchar')}", [text]).fetchone()
    replaced = re.sub(r"\\u([0-9A-F]{4})|\\U([0-9A-F]{8})", lambda m: chr(int(m[1] or m[2], 16)), written)
    for literal in (written, replaced):
        store = pyoxigraph.Store()
        store.update(f"INSERT DATA {{ <urn:a> <urn:b> {literal} }}")
        assert [quad.object.value for quad in store] == [text]
