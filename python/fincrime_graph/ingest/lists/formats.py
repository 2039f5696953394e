"""The readers that the `format` of source_files.csv can name."""

from collections.abc import Callable
from pathlib import Path

from fincrime_graph.ingest.landing.delimited import Rows
from fincrime_graph.ingest.lists import ofac, opensanctions, un

# Each takes the file, its name for messages, and its encoding.
READERS: dict[str, Callable[[Path, str, str], Rows]] = {
    "ofac_sdn": ofac.read_sdn,
    "ofac_alt": ofac.read_alt,
    "ofac_add": ofac.read_add,
    "ofac_comments": ofac.read_comments,
    "un_xml": un.read_xml,
    "opensanctions_csv": opensanctions.read_csv,
    "ftm_json": opensanctions.read_ftm,
}
