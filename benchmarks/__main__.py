import argparse
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    accuracy,
    batches,
    commands,
    cypher,
    daily,
    delta,
    discovery,
    enrich,
    export,
    flink,
    fraud,
    headers,
    names,
    network,
    patterns,
    scale,
    screening,
    spark,
    stream,
    thresholds,
    workbench,
)
from benchmarks.peers import PEERS

BENCHMARKS: dict[str, Callable[[argparse.Namespace], None]] = {
    "daily": lambda args: daily.run(args.customers or [1_000, 100_000, 1_000_000]),
    "delta": lambda args: delta.run(args.customers or [100_000, 1_000_000], args.dates),
    "accuracy": lambda args: accuracy.run(args.sets),
    "thresholds": lambda args: thresholds.run(args.sets),
    "scale": lambda args: scale.run(args.customers or [100_000, 1_000_000]),
    "spark": lambda args: spark.run(args.customers or [50_000, 200_000]),
    "fraud": lambda args: fraud.run(),
    "headers": lambda args: headers.run(),
    "names": lambda args: names.run(),
    "screening": lambda args: screening.run(),
    "patterns": lambda args: patterns.run(),
    "questions": lambda args: patterns.time_questions(args.customers or [1_000_000], args.warehouse),
    "discovery": lambda args: discovery.run(),
    "workbench": lambda args: workbench.run(
        (args.customers or [1_000_000])[0], args.warehouse, args.endpoints, args.users, args.seconds or 4
    ),
    "commands": lambda args: commands.run(
        args.customers or [2_000, 1_000_000], args.warehouse, args.commands, args.users, args.seconds or 600
    ),
    "network": lambda args: network.run(args.customers or [1_000_000], args.warehouse),
    "cypher": lambda args: cypher.run(args.customers or [2_000, 1_000_000], args.warehouse),
    "flink": lambda args: flink.run(),
    "batches": lambda args: batches.run(),
    "stream": lambda args: stream.run(),
    "export": lambda args: export.run(args.customers or [1_000_000], args.warehouse),
    "enrich": lambda args: enrich.run(args.customers or [1_000_000], args.warehouse),
}

parser = argparse.ArgumentParser(prog="make bench ARGS=")
parser.add_argument("chosen", nargs="*", metavar="BENCHMARK", help=f"{', '.join(BENCHMARKS)} (default: all)")
parser.add_argument("--customers", type=int, nargs="+", help="the sizes of the generated banks")
parser.add_argument("--dates", type=int, default=2, help="how many dates delta runs after the first load")
parser.add_argument(
    "--sets", nargs="+", choices=PEERS, default=list(PEERS), help="for accuracy and thresholds"
)
parser.add_argument("--warehouse", type=Path, help="use this, not a generated bank")
parser.add_argument(
    "--endpoints",
    nargs="+",
    choices=[*workbench.NAMES, "all", "pages"],
    metavar="NAME",
    help="for workbench: some, all or pages",
)
parser.add_argument(
    "--commands", nargs="+", choices=[*commands.COMMANDS, "all"], metavar="NAME", help="for commands"
)
parser.add_argument("--users", nargs="+", help="for workbench and commands (default: one of each role)")
parser.add_argument("--seconds", type=float, help="the time cap for each endpoint (4) or command (600)")
arguments = parser.parse_args()
if unknown := set(arguments.chosen) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(BENCHMARKS)}")
for name in arguments.chosen or BENCHMARKS:
    print(f"## {name}\n", flush=True)
    BENCHMARKS[name](arguments)
