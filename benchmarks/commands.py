"""Each `fcg` command as a process of its own, start-up included."""

import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.measure import FCG, Cost, measure, print_markdown
from benchmarks.private import places, private_bank, users
from fincrime_graph.privacy.access import reading
from fincrime_graph.review.desk import position
from fincrime_graph.sql import literal
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.warehouse.reader import connect

# The status with which `timeout` says that it ended a command.
_TIMED_OUT = 124
# A quick command is run this often, and its best time counts.
TIMES, QUICK_SECONDS = 3, 1

# These are timed for each kind of user. Words in braces are those of `_KNOWN`.
READS = {
    "query-count": "query 'select count(*) from graph.nodes'",
    "query-key": """query "from graph.customer where record_key = '{customer}'" """,
    "query-scan": "query 'select channel, sum(amount) from graph.transaction group by all'",
    "query-csv": "query 'from graph.customer limit 100000' --format csv",
    "ask-fan-in": "ask fan_in",
    "ask-fan-in-key": "ask fan_in {customer}",
    "ask-fan-out": "ask fan_out",
    "ask-structuring": "ask structuring",
    "ask-structuring-key": "ask structuring {customer}",
    "ask-round-trips": "ask round_trips",
    "ask-shared-contacts": "ask shared_contacts",
    "ask-ownership": "ask sanctioned_ownership",
    "path": "path {customer} {twin}",
    "path-to-listed": "path {customer}",
    "explain": "explain {left} {right}",
    "history": "history {customer}",
    "history-entity": "history {entity}",
    "trace": "trace {customer}",
    "trace-entity": "trace {entity}",
    "sparql": "sparql origins --about {customer}",
    "review-list": "review list --limit 50",
}
# Once, in this order.
ACTS = {
    "help": "--help",
    "status": "status",
    "init": "init ../own",
    "docs": "docs",
    "seed": "seed users",
    "profile": "profile customers.csv",
    "rules-check": "rules check",
    "rules-backtest": "rules backtest distant_transactions",
    "evaluate": "evaluate labels.csv",
    "subject-report": "subject report {loner} --output report.html",
    "subject-inventory": "subject inventory",
    "subject-expire": "subject expire",
    "subject-hold": "subject hold {loner} --reason Timed",
    "subject-holds": "subject holds",
    "subject-release": "subject release {entry} --reason Timed",
    "review-approve": "review approve {left} {right} --user admin --reason Timed",
    "review-undo": "review undo {entry} --user admin --reason Timed",
    "review-reject": "review reject {left} {right} --user admin --reason Timed",
    "review-erase-reason": "review erase-reason {entry} --user admin",
    "review-merge": "review merge {customer} {loner} --user admin --reason Timed",
    "review-split": "review split {twin} --user admin --reason Timed",
    "review-log": "review log {left}",
    "review-list-decided": "review list --limit 50",
    "import-decisions": "import decisions decisions.csv",
    "import-cleared-hits": "import cleared-hits cleared.csv",
    "import-entity-ids": "import entity-ids ids.csv --ids-only",
    "erase-queries": "erase-queries {customer} --user admin",
    "user-token": "user token analyst",
    "user-revoke": "user revoke analyst",
    "key-new": "key new",
}
# Each takes about as long as a run, so they are timed only when asked for.
LONG = {
    "metrics": "metrics",
    "check": "check",
    "verify": "verify",
    "backup": "backup ../backups",
    "restore-check": "restore ../backups --check",
    "preview": "preview",
    "train": "train",
    "subject-erase": "subject erase {leaver} --reason Timed",
    "key-encrypt": "key encrypt",
    "key-status": "key status",
    "key-rotate": "key rotate",
}
COMMANDS = READS | ACTS | LONG
# The benchmark that times each other command, or why none does.
ELSEWHERE = {
    **{"run": "daily", "demo": "daily", "serve": "workbench", "export": "export", "cypher": "cypher"},
    **{"stream run": "stream", "stream demo": "stream", "stream replay": "batches", "stream train": "fraud"},
}
UNTIMED = {"user password": "It reads no data, and its hash is slow on purpose."}

_MERGED = """
    from resolution.entity_members
    where entity_id = (select min(entity_id) from graph.entity where record_count = 2)"""
_ALONE = (
    "from resolution.entity_members semi join (from graph.entity where record_count = 1) using (entity_id)"
)
# Drawn from what the user with the fewest records sees.
_KNOWN = {
    "customer twin entity": f"select min(record_key), max(record_key), 'entity:' || min(entity_id) {_MERGED}",
    "left right": """
        select left_key, right_key from matching.matches where ruleset = 'customer_customer'
        order by status <> 'pending', left_key, right_key limit 1""",
    "loner": f"select max(record_key) {_ALONE} where record_key like 'bank:%'",
    "leaver": f"""
        select record_key {_ALONE}
        order by record_key in (select source_key from graph.has_account), record_key limit 1""",
}
_PAIRS = "select left_key, right_key from matching.matches where ruleset = 'customer_customer' order by all"
_DECIDED = "'admin' as decided_by, '2024-01-01' as decided_at, 'Timed' as reason"
_FILES = {
    "labels.csv": f"select *, true as is_match from ({_PAIRS} limit 10000)",
    "decisions.csv": f"select *, 'reject' as decision, {_DECIDED} from ({_PAIRS} desc limit 1000)",
    "cleared.csv": f"select distinct record_key, list_key, {_DECIDED} from matching.screening_hits limit 1000",
    "customers.csv": "select * exclude (node_id, label) from graph.customer limit 100000",
    "ids.csv": "select record_key, 'old-' || entity_id as entity_id from resolution.entity_members limit 1000",
}


def run(
    sizes: Sequence[int],
    warehouse: Path | None,
    chosen: Sequence[str] | None,
    only_users: Sequence[str] | None,
    seconds: float,
) -> None:
    """`chosen` holds names of `COMMANDS`, or `all`."""
    names = [name for name in COMMANDS if {name, "all"} & {*(chosen or READS | ACTS)}]
    for customers in sizes[:1] if warehouse else sizes:
        with private_bank(customers, warehouse) as folder:
            print_markdown(_rows(folder, names, only_users, seconds))


def _rows(
    folder: Path, names: list[str], only_users: Sequence[str] | None, seconds: float
) -> list[dict[str, str]]:
    root, env, rows = folder / "warehouse", places(folder), []
    people = users(root)
    known = _drawn(root, people[-1], folder / "project")
    for name in names:
        if name == "key-encrypt":
            env |= {"FCG_KEY": Key.new().text(), "FCG_NEW_KEY": Key.new().text()}
        known["entry"] = "" if "FCG_KEY" in env else str(position(root))
        words = [word.format(**known) for word in shlex.split(COMMANDS[name])]
        rows.append({"command": name})
        for user in (only_users or people) if name in READS else people[:1]:
            command = [*words, "--user", user] if name in READS else words
            cost = _timed(
                command, env, folder / "project", seconds, is_repeatable=name in READS or name == "help"
            )
            rows[-1][f"{user}: s, CPU s, GB"] = _figures(cost, seconds)
        print(*rows[-1].values(), sep=" | ", file=sys.stderr, flush=True)
    return rows


def _drawn(root: Path, user: str, project: Path) -> dict[str, str]:
    """It also writes the files that commands read."""
    with connect(root, query=" ".join(_FILES.values())) as con:
        for file, query in _FILES.items():
            con.execute(f"copy ({query}) to {literal(project / file)}")
    with reading(root, user, "benchmark", tables=" ".join(_KNOWN.values())) as read:
        rows = {names: read.con.execute(query).fetchall()[0] for names, query in _KNOWN.items()}
    return {
        name: str(value)
        for names, row in rows.items()
        for name, value in zip(names.split(), row, strict=True)
    }


def _timed(
    words: list[str], env: Mapping[str, str], project: Path, seconds: float, is_repeatable: bool
) -> Cost:
    costs: list[Cost] = []
    while not costs or (is_repeatable and len(costs) < TIMES and costs[0].seconds < QUICK_SECONDS):
        costs.append(measure(["timeout", str(seconds), FCG, *words], env, project, check=False))
    return min(costs, key=lambda cost: cost.seconds)


def _figures(cost: Cost, seconds: float) -> str:
    if cost.status == _TIMED_OUT:
        return f"over {seconds:g}"
    figures = f"{cost.seconds:.2f}, {cost.cpu_seconds:.2f}, {cost.peak_gb:.2f}"
    return f"{figures}; failed: {' '.join(cost.output.split())[-120:]}" if cost.status else figures
