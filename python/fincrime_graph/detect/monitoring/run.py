"""The daily run's part: takes in the stream's alerts, and applies each rule where the date may have changed them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fincrime_graph.detect.monitoring import tables
from fincrime_graph.detect.monitoring.copies import check_binding
from fincrime_graph.detect.monitoring.evaluation import Evaluation
from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.functions import Functions
from fincrime_graph.detect.monitoring.rules import Rule
from fincrime_graph.detect.monitoring.tables import KEYED_COLUMNS, RAISED, RAISED_COLUMNS, STREAMED, as_raised
from fincrime_graph.ingest.landing.config import read_contract
from fincrime_graph.ingest.landing.contract import staged_shape
from fincrime_graph.run.state import Run
from fincrime_graph.sql import identifiers, literal, literals, registered, relation
from fincrime_graph.storage.warehouse import queries
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.queries import no_rows

_RULE_COLUMNS = {
    **{"rule": "varchar", "look_back_seconds": "double", "key": "varchar", "severity": "varchar"},
    "reads_own_account": "boolean",
}


def check_rules(run: Run) -> None:
    """Refuse, before anything is loaded, a rule that cannot be streamed or names a column that is not there."""
    if run.follows_on:
        return
    # The seeds of sources have not passed their gate yet, so `run.sources` cannot be read.
    files, shapes, inputs = ProjectFiles(run.project.root), {}, read_contract(run.draft.con)
    with run.draft.session(), _functions(run):
        for name, node in ((node.name, node) for node in run.project.nodes.values()):
            if node.materialized == "seed":
                shapes[name] = relation(node.relation)
            elif node.stage == "inputs" and name in inputs and _is_joined(run.rules, name):
                shapes[name] = f"({no_rows(staged_shape(run.draft.con, name))})"
        # The columns of any other model are known only once it has run.
        shapes["entity_members"] = f"({no_rows(files.columns('entity_members'))})"
        shapes[TRANSACTIONS] = f"({no_rows(files.columns(TRANSACTIONS))})"
        known = [rule for rule in run.rules if rule.tables.keys() <= shapes.keys()]
        check_binding(run.draft.con, [(rule, rule.sql(shapes.__getitem__)) for rule in known])


def _is_joined(rules: Sequence[Rule], table: str) -> bool:
    return any(table in rule.tables for rule in rules)


def take_streamed(draft: Draft) -> str:
    """A second run of a date keeps what the first took, which the stream may have let go since."""
    rows = no_rows(tables.STREAMED_COLUMNS)
    if STREAMED in draft.tables and (today := draft.today(STREAMED)):
        rows = queries.scan(draft.folder.root, today, tables.STREAMED_COLUMNS)
    if (alerts := tables.unread(draft.con, draft.folder.root, draft.manifest)) is None:
        return f"{draft.write_log(STREAMED, rows):,} rows"
    with registered(draft.con, unread_alerts=alerts):
        return f"{draft.write_log(STREAMED, f'{rows} union all from unread_alerts'):,} rows"


@contextmanager
def keeping_streamed(draft: Draft) -> Iterator[None]:
    """Around a rewind: the withdrawn dates' alerts of the stream become this date's, as they may be nowhere else."""
    segments = draft.tables[STREAMED].segments if STREAMED in draft.tables else []
    yield
    if segments:
        rows = queries.scan(draft.folder.root, segments, tables.STREAMED_COLUMNS | {"_date": "DATE"})
        draft.write_log(STREAMED, f"select * exclude (_date) from ({rows}) where _date >= business_date()")


def raise_alerts(run: Run) -> str:
    draft, rules = run.draft, run.rules
    earlier = draft.previous(RAISED) or no_rows(RAISED_COLUMNS)
    draft.con.execute(f"""
        create temporary table found as {no_rows(KEYED_COLUMNS)};
        create temporary table reconsidered (alert_id varchar)""")
    with _functions(run):
        Evaluation(run, earlier).apply(rules)
    streamed = f"from {STREAMED} where alert_id in (from reconsidered)"
    if run.follows_on:
        new = queries.scan(draft.folder.root, draft.today(STREAMED), {"alert_id": "varchar"})
        # What a rule raised before stands, where only the stream has more to say of it.
        draft.con.execute(f"""
            insert into reconsidered select alert_id from found;
            insert into found select {identifiers(KEYED_COLUMNS)} from ({earlier})
            where raised_by <> 'stream' and alert_id in (({new}) except from reconsidered);
            insert into reconsidered {new}""")
    else:
        streamed = f"from {STREAMED}"
    by_run = as_raised("from found", f"if(alert_id in (select alert_id from ({streamed})), 'both', 'run')")
    by_stream = as_raised(
        f"from ({tables.first_of_each(streamed)}) anti join found using (alert_id)", "'stream'"
    )
    scope = "alert_id in (from reconsidered)" if run.follows_on else "true"
    changes = draft.write_history(RAISED, f"{by_run} union all {by_stream}", ["alert_id"], scope=scope)
    draft.write_history(tables.RULES, _described(run), ["rule"])
    draft.write_view(tables.ALERTS_VIEW, tables.ALERTS_QUERY)
    return str(changes)


@contextmanager
def _functions(run: Run) -> Iterator[None]:
    """They are removed again, since a stored view that called one would fail for its readers."""
    functions = Functions.read(ProjectFiles(run.project.root))
    functions.create(run.draft.con)
    try:
        yield
    finally:
        functions.remove(run.draft.con)


def _described(run: Run) -> str:
    seeds = {seed.name for seed in run.project.seeds}
    rows = [
        f"select {literal(rule.name)}, {rule.look_back.total_seconds()}, "
        + literals([rule.key, rule.severity, rule.key == "account" and rule.tables.keys() <= seeds])
        for rule in run.rules
    ]
    return " union all ".join([no_rows(_RULE_COLUMNS), *rows])
