"""Reads and checks a project's rules."""

import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from functools import cache
from math import ceil
from pathlib import Path
from typing import Any

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify

from fincrime_graph.detect.monitoring import syntax
from fincrime_graph.detect.monitoring.basis import Scope
from fincrime_graph.detect.monitoring.conditions import seconds_in
from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.functions import Functions
from fincrime_graph.detect.monitoring.lineage import Tracer
from fincrime_graph.detect.monitoring.reach import Reach
from fincrime_graph.detect.monitoring.rules import REQUIRED, Mention, Rule
from fincrime_graph.detect.monitoring.tables import SEVERITIES
from fincrime_graph.detect.monitoring.template import PUBLISHED, render
from fincrime_graph.errors import Refusal, refuse_all

LONGEST_LOOK_BACK = timedelta(days=400)
_NAME = re.compile(r"[a-z][a-z0-9_]*")
# The stream would see these as of the last run, without the transactions and alerts since.
_FROM_TRANSACTIONS = ("transaction", "edges", "nodes", "changes", "alerts", "event", "has_event", "in_case")


def rules_in(project: Path) -> list[Rule]:
    files = ProjectFiles(project)
    return checked_rules(files, Functions.read(files), sorted(files.rules))


def checked_rules(files: ProjectFiles, functions: Functions, names: Iterable[str]) -> list[Rule]:
    rules, problems = [], []
    for name in names:
        path = files.rules[name]
        try:
            rules.append(_rule(files, functions, name, *render(files, name)))
        except (Refusal, SqlglotError) as error:
            problems.append(f"{files.shown(path)}: {error}")
        except RecursionError:
            problems.append(f"{files.shown(path)}: {syntax.TOO_DEEP}")
    refuse_all(problems)
    return rules


def _rule(
    files: ProjectFiles, functions: Functions, name: str, sql: str, declared: Mapping[str, Any]
) -> Rule:
    if not _NAME.fullmatch(name):
        raise Refusal("name the file in lower case, digits and _.")
    if (severity := str(declared.get("severity", "medium")).lower()) not in SEVERITIES:
        raise Refusal(f"its severity must be one of {', '.join(SEVERITIES)}.")
    if not declared.get("enabled", True):
        raise Refusal("a rule cannot be disabled in its file. Give it +enabled: false in dbt_project.yml.")
    match syntax.parse(sql):
        case [exp.Query() as query]:
            syntax.check(query, functions.names)
        case _:
            raise Refusal("it must be one select statement.")
    parts = _parts(sql, query)
    tables = sorted({part.table for part in parts if isinstance(part, Mention)})
    if TRANSACTIONS not in tables:
        raise Refusal("it must read {{ ref('transactions') }}.")
    for table in tables:
        if table in _FROM_TRANSACTIONS or table in files.rules:
            raise Refusal(
                f"it reads {table}, which follows from transactions. Read ref('transactions') instead."
            )
    columns_of = cache(files.columns)
    schema: dict[str, object] = {
        PUBLISHED: {
            table: dict.fromkeys(columns_of(table), "unknown") or {"_": "unknown"} for table in tables
        }
    }
    query = qualify(
        query,
        dialect="duckdb",
        schema=schema,
        validate_qualify_columns=False,
        allow_partial_qualification=True,
    )
    columns = _columns(query)
    tracer, reach = Tracer(columns_of), Reach()
    branches = tracer.query(query, Scope())
    for branch in branches:
        reach.add(tracer, branch)
    words = {each.name.lower() for each in query.find_all(exp.Identifier)}
    own_words = _own_words(query)
    timed = [row for branch in branches for row in branch.basis.all_rows if row.table == TRANSACTIONS]
    mentions = [table for table in query.find_all(exp.Table) if table.db and table.name == TRANSACTIONS]
    return Rule(
        name=name,
        file=files.shown(files.rules[name]),
        look_back=_look_back(declared.get("look_back"), reach),
        key="entity" if reach.is_by_entity else "account",
        is_eager=reach.is_eager and (len(branches) == 1 or len(timed) == len(branches)),
        tables={table: tuple(sorted(words)) for table in tables if table != TRANSACTIONS},
        reads=tuple(column for column in columns_of(TRANSACTIONS) if column in own_words),
        columns=columns,
        severity=severity,
        parts=parts,
        is_separable=reach.is_eager
        and len(timed) == len(mentions)
        and len(branches) == 1
        # A second row that satisfies an `exists` would bring the same alert again.
        and not any(other.reads_transactions for other in branches[0].basis.consulted),
        least_transactions=ceil(reach.least_transactions),
        routes=tuple(sorted(reach.routes)),
    )


def _parts(sql: str, query: exp.Expr) -> tuple[str | Mention, ...]:
    """The text as it was written, cut where it reads a table."""
    parts: list[str | Mention] = []
    done = 0
    for table in sorted(
        (t for t in query.find_all(exp.Table) if t.db), key=lambda t: t.this.meta.get("end", 0)
    ):
        if not isinstance(table.this, exp.Identifier):
            raise Refusal("a table's name is followed by brackets. Check for a missing `on` or `using`.")
        if table.db != PUBLISHED or table.catalog:
            raise Refusal(
                f"it reads {table.db}.{table.name}, which the stream lacks. Read tables with ref()."
            )
        parts += [sql[done : table.args["db"].meta["start"]], Mention(table.name, bool(table.alias))]
        done = table.this.meta["end"] + 1
    return (*parts, re.sub(rf";{syntax.BLANK}\Z", "", sql[done:]))


def _own_words(query: exp.Expr) -> set[str]:
    """The names of the columns that it reads, but for those that are plainly another table's."""
    sources = list(query.find_all(exp.Table, exp.Subquery, exp.Lateral))
    others = [s for s in sources if isinstance(s, exp.Table) and s.db and s.name != TRANSACTIONS]
    theirs = {s.alias_or_name for s in others} - {s.alias_or_name for s in sources if s not in others}
    return {column.name for column in query.find_all(exp.Column) if column.table not in theirs}


def _columns(query: exp.Query) -> tuple[str, ...]:
    names = query.named_selects
    if query.is_star:
        raise Refusal("the columns of its * are not known. Name them.")
    if missing := [name for name in REQUIRED if name not in names]:
        raise Refusal(f"it does not select {', '.join(missing)}. Every rule selects {', '.join(REQUIRED)}.")
    for name in names:
        if not _NAME.fullmatch(name):
            raise Refusal("each column needs a name of letters, digits and _. Give it one with `as`.")
        if names.count(name) > 1:
            raise Refusal(f"it selects {name} twice. Rename one with `as`.")
    return tuple(names)


def _look_back(declared: object, reach: Reach) -> timedelta:
    needed = f"{ceil(reach.seconds / 60)} minutes"
    remedy = f"Start it with {{{{ config(meta={{'look_back': '{needed}'}}) }}}}"
    if declared is None and reach.seconds:
        raise Refusal(f"it does not declare how far back it looks. {remedy}.")
    if (seconds := seconds_in(str(declared)) if declared else 0) is None:
        raise Refusal(f"its look_back is no number of seconds, minutes, hours or days. {remedy}.")
    if reach.seconds - reach.rounding > seconds:
        raise Refusal(f"it looks back {needed}, and its look_back is {declared}. {remedy}, or narrow it.")
    if max(seconds, reach.seconds) > LONGEST_LOOK_BACK.total_seconds():
        raise Refusal(
            f"it looks back more than {LONGEST_LOOK_BACK.days} days, which the stream would have to hold."
        )
    return timedelta(seconds=max(seconds, reach.seconds))
