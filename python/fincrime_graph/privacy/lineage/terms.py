"""How things are named in RDF, by `fcg sparql` and by exports alike."""

from urllib.parse import quote

BASE = "urn:fincrime-graph:"
PREFIXES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "prov": "http://www.w3.org/ns/prov#",
    "gdprov": "https://w3id.org/GDPRov#",
    "fcg": f"{BASE}term:",
}


def iri_text(*parts: object) -> str:
    return BASE + "/".join(quote(str(part), safe=":") for part in parts)


def iri_sql(*parts: str) -> str:
    """The same, of SQL expressions."""
    encoded = (f"replace(url_encode({part}), '%3A', ':')" for part in parts)
    return f"'{BASE}' || " + " || '/' || ".join(encoded)
