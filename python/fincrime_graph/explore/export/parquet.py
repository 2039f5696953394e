"""One Parquet file for each type, with the columns and types of its table."""

from pathlib import Path

from fincrime_graph.explore.export.files import copy
from fincrime_graph.explore.export.graph import Graph


def write(graph: Graph, folder: Path) -> dict[str, int]:
    options = "format parquet, compression zstd, compression_level 1"
    return {
        part.name: copy(graph.con, part.rows, folder / f"{part.stem}.parquet", options)
        for part in graph.writing()
    }
