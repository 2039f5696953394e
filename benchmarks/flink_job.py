"""The distant-transactions rule in Flink SQL. Runs in Flink's own venv: flink_job.py FOLDER LATENESS CORES.

One JVM runs three jobs: a warm-up, an empty job and the whole file. The empty job's cost is start-up.
"""

import json
import sys
import time
from pathlib import Path

from pyflink.java_gateway import get_gateway
from pyflink.table import EnvironmentSettings, TableEnvironment

SOURCE = """
    create temporary table {name} (
        ts timestamp(3), account_id string, transaction_id string, amount decimal(18, 4), lat double, lon double,
        currency string, channel string, watermark for ts as ts - interval '{lateness}' second
    ) with (
        'connector' = 'filesystem', 'path' = '{path}', 'format' = 'json', 'json.timestamp-format.standard' = 'ISO-8601'
    )"""
SINK = """
    create temporary table {name}_alerts (
        account_id string, transaction_id string, related_transaction_id string, ts timestamp(3), distance_km double
    ) with ('connector' = 'filesystem', 'path' = '{path}', 'format' = 'csv')"""
# Filtering comes before the join, so that Flink keeps no state for events that cannot be in an alert.
RULE = """
    insert into {name}_alerts
    with placed as (
        select ts, account_id, transaction_id, lat, lon from {name}
        where lat is not null and (channel is null or channel <> 'online')
    ), pairs as (
        select
            b.account_id, b.transaction_id, a.transaction_id as related_transaction_id,
            cast(b.ts as timestamp(3)) as ts,
            2 * 6371 * asin(sqrt(
                power(sin(radians(b.lat - a.lat) / 2), 2)
                + cos(radians(a.lat)) * cos(radians(b.lat)) * power(sin(radians(b.lon - a.lon) / 2), 2)
            )) as km
        from placed as a inner join placed as b
            on a.account_id = b.account_id and b.ts between a.ts and a.ts + interval '10' minute
        where cast(a.ts as timestamp(3)) < cast(b.ts as timestamp(3)) or a.transaction_id < b.transaction_id
    )
    select * from pairs where km > 1"""


def main(folder: Path, lateness: str, cores: str) -> None:
    tables = TableEnvironment.create(EnvironmentSettings.in_streaming_mode())
    for name, value in {
        "parallelism.default": cores,
        "pipeline.object-reuse": "true",
        "state.backend.type": "hashmap",
        "pipeline.auto-watermark-interval": "50 ms",
        "table.local-time-zone": "UTC",
    }.items():
        tables.get_config().set(name, value)
    process = get_gateway().jvm.java.lang.ProcessHandle.current().pid()
    costs = {}
    for name in ("warm_up", "nothing", "events"):
        tables.execute_sql(SOURCE.format(name=name, lateness=lateness, path=folder / f"{name}.jsonl"))
        tables.execute_sql(SINK.format(name=name, path=folder / f"{name}_alerts"))
        started, used = time.perf_counter(), _cpu_seconds(process)
        tables.execute_sql(RULE.format(name=name)).wait()
        costs[name] = time.perf_counter() - started, _cpu_seconds(process) - used
    (folder / "costs.json").write_text(json.dumps(costs))


def _cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
