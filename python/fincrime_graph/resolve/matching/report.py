"""Keeps each ruleset's statistics, and tells the operator of records that could not be compared."""

from dataclasses import asdict, fields

import pyarrow as pa

from fincrime_graph.resolve.matching.engine import Statistics
from fincrime_graph.run import Run


def keep_statistics(run: Run, statistics: list[Statistics]) -> None:
    schema = pa.schema(
        {each.name: pa.string() if each.type is str else pa.int64() for each in fields(Statistics)}
    )
    run.draft.con.register("ruleset_statistics", pa.Table.from_pylist(list(map(asdict, statistics)), schema))
    run.draft.write_table("matching.statistics", "from ruleset_statistics")
    run.draft.con.unregister("ruleset_statistics")
    for each in statistics:
        if each.unresolved_records:
            run.notice(
                "warning",
                f"{each.ruleset}: {each.unresolved_records:,} records share values with too many others "
                "to be compared by one of its rules. If the value means nothing, add it to placeholders.csv; "
                "otherwise raise max_block_pairs in rulesets.csv.",
            )
