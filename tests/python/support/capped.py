"""Reads files in this process under a cap on memory and CPU time, and prints what became of each."""

import json
import resource
import sys
import time
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.documents.envelope import Rejected, split
from fincrime_graph.ingest.documents.files import read_bytes
from fincrime_graph.ingest.documents.paths import paths_of
from fincrime_graph.ingest.documents.provenance import read_events
from fincrime_graph.ingest.documents.trees import BadDocument
from fincrime_graph.ingest.landing.delimited import read_delimited
from fincrime_graph.ingest.landing.parquet import read_parquet
from fincrime_graph.ingest.lists.formats import READERS
from fincrime_graph.privacy.discovery.formats import Document

MEMORY, SECONDS_EACH = 2**30, 30


def document(path):
    parts = split(read_bytes(path), paths_of("crm", []), by_line=".jsonl" in path.suffixes)
    return next((part.reason for part in parts if isinstance(part, Rejected)), "read whole")


READ = {
    "table": lambda path: f"read {len(read_delimited(path, ['id'], path.name).lines)} rows",
    "parquet": lambda path: f"read {len(read_parquet(path, ['id'], path.name).lines)} rows",
    "un": lambda path: f"read {len(READERS['un_xml'](path, path.name, 'utf-8').lines)} rows",
    "ftm": lambda path: f"read {len(READERS['ftm_json'](path, path.name, 'utf-8').lines)} rows",
    "document": document,
    "events": lambda path: f"read {len(read_events(read_bytes(path)))} events",
    "scanned": lambda path: "; ".join(Document(path.name, path.read_bytes()).problems) or "read",
}


def outcome(path):
    """A file's name starts with that of its reader."""
    hard = resource.getrlimit(resource.RLIMIT_CPU)[1]
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + SECONDS_EACH, hard))
    try:
        return READ[path.name.partition("-")[0]](path)
    except (Refusal, BadDocument) as refusal:
        return str(refusal)


if __name__ == "__main__":
    # On top of what the imports have reserved, which grows with the number of cores.
    reserved = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (reserved + MEMORY, reserved + MEMORY))
    for file in sorted(Path(sys.argv[1]).iterdir()):
        print(json.dumps([file.name, outcome(file)]), flush=True)
