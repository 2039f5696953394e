"""Tries a rule, as its file is now, on the published transactions. Nothing is stored."""

from collections.abc import Mapping
from datetime import date
from pathlib import Path

import duckdb

from fincrime_graph.detect.monitoring.bursts import Bursts, entity_links
from fincrime_graph.detect.monitoring.copies import relations_in
from fincrime_graph.detect.monitoring.facts import TRANSACTIONS
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.functions import Functions
from fincrime_graph.detect.monitoring.history import account_source, alerts_over, columns_read, interval
from fincrime_graph.detect.monitoring.reading import checked_rules
from fincrime_graph.detect.monitoring.tables import ALERT_COLUMNS, ALERTS_VIEW
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.privacy.access.reading import check_unrestricted
from fincrime_graph.privacy.access.session import Session
from fincrime_graph.sql import identifiers, literal
from fincrime_graph.storage.warehouse.queries import no_rows

ALERTS = f"select {identifiers(ALERT_COLUMNS)}, is_new from tried order by ts, alert_id"
BY_DAY = """
    select
        ts::date as day,
        count(is_new) as alerts,
        count(distinct account_id) filter (is_new is not null) as accounts,
        count(*) filter (is_new) as new,
        count(*) filter (is_new is null) as dropped
    from (select ts, account_id, is_new from tried union all select ts, account_id, null from dropped)
    group by day order by day"""


def backtest(
    session: Session,
    project: Path,
    name: str,
    settings: Mapping[str, str],
    first: date | None,
    last: date | None,
) -> None:
    """Leaves the tables that `ALERTS` and `BY_DAY` read. New and dropped are against the published alerts."""
    if session.user:
        check_unrestricted(session.user)
    files = ProjectFiles(project)
    if name not in files.rules:
        raise Refusal(f"There is no rule {name}. There are: {', '.join(sorted(files.rules))}.")
    for setting, value in settings.items():
        files.override(name, setting, value)
    functions = Functions.read(files)
    (rule,) = checked_rules(files, functions, [name])
    con, tables, relations = session.con, session.manifest.tables, relations_in(session.manifest)
    if missing := [table for table in (TRANSACTIONS, *rule.tables) if table not in relations]:
        raise Refusal(f"{rule.file} reads {missing[0]}, which is not published. Run a business date first.")
    read = [relations[table] for table in (TRANSACTIONS, "account_holders", "entity_members", *rule.tables)]
    session.show(" ".join([*read, "config.sources", ALERTS_VIEW]))
    functions.create(con)
    since, until = literal(first or date(1, 1, 1)), f"{literal(last or date(9999, 1, 1))} + 1"
    transactions = f"(from {relations[TRANSACTIONS]} where ts >= {since} - {interval(rule)} and ts < {until})"
    links = entity_links(relations["account_holders"], relations["entity_members"])
    transactions, counts = Bursts(con, transactions, lambda: f"({links})").narrow(rule, columns_read([rule]))
    alerts = (
        f"from ({alerts_over(rule, transactions, relations, account_source(con, tables))}) where {counts}"
    )
    published = f"from {ALERTS_VIEW}" if ALERTS_VIEW in tables else no_rows(ALERT_COLUMNS)
    published = f"from ({published}) where rule = {literal(name)} and ts >= {since} and ts < {until}"
    try:
        con.execute(f"""
            create temporary table tried as
            select *, alert_id not in (select alert_id from ({published})) as is_new
            from ({alerts}) where ts >= {since};
            create temporary table dropped as from ({published}) anti join tried using (alert_id)""")
    except duckdb.Error as error:
        raise Refusal(f"{rule.file}: {describe_failure(error)}") from None
