"""`fcg demo`."""

import json
import os
import sys
from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places, progress
from fincrime_graph.cli.formats import print_table
from fincrime_graph.cli.run import run_dates
from fincrime_graph.errors import Refusal

DAYS = 3

_FINDINGS = {
    "Nodes": "select node_type, count(*) as nodes from graph.nodes group by all order by all",
    "Edges": "select edge_type, count(*) as edges from graph.edges group by all order by all",
    "Matches": """
        select ruleset, count(*) filter (route = 'auto') as automatic, count(*) filter (route = 'review') as review
        from matching.matches group by all order by all
    """,
    "Entities": """
        select records, count(*) as entities
        from (select count(*) as records from resolution.entity_members group by entity_id)
        group by all order by all
    """,
    "Entities by their sources": """
        select sources, count(*) as entities
        from (
            select string_agg(distinct split_part(record_key, ':', 1), ', ' order by split_part(record_key, ':', 1))
            from resolution.entity_members group by entity_id
        ) as members (sources)
        group by all order by all
    """,
    "Alerts": "select rule, severity, count(*) as alerts from monitoring.alerts group by all order by all",
    "Some matches, with names that differ": """
        select matches.ruleset, one.label as record, other.label as resembles, matches.score, matches.route
        from matching.matches
        join graph.nodes as one on (one.node_type, one.record_key) = (left_type, left_key)
        join graph.nodes as other on (other.node_type, other.record_key) = (right_type, right_key)
        where lower(one.label) <> lower(other.label)
        qualify row_number() over (partition by ruleset order by score desc, left_key, right_key) <= 2
        order by all
    """,
    "Hits on the invented sanctions list": """
        select source_key as record_key, party.label as name, listed.label as listed_as, score, status
        from graph.screening_hit
        join graph.nodes as party on party.node_id = source_node_id
        join graph.list_entry as listed on listed.node_id = target_node_id
        order by score desc, 1 limit 5
    """,
    "Companies that they own": "select company_key, company, percent, status from questions.sanctioned_ownership",
}
_OWNED = "select company_key from questions.sanctioned_ownership order by len(chain) desc, 1 limit 1"
_CLOSEST_CALL = """
    select left_key || ' ' || right_key from matching.matches
    where ruleset = 'customer_customer' and route = 'auto' order by score, 1 limit 1
"""


def demo(
    customers: Annotated[int, typer.Option(help="The size of the bank.")] = 2000,
    seed: Annotated[int, typer.Option(help="Another seed gives another bank.")] = 0,
) -> None:
    """Generate a bank, run three business dates and show what was found."""
    from fincrime_graph.storage.warehouse.folder import Folder
    from fincrime_graph.storage.warehouse.reader import connect
    from fincrime_graph.synthetic import Bank

    landing, warehouse = places.landing(), places.warehouse()
    bank = Bank(customers, seed=seed)
    _claim(landing, warehouse, json.dumps({"customers": customers, "seed": seed}))
    print(f"Generating a bank of {customers:,} invented customers in {landing}", flush=True)
    days = [
        bank.land(landing, day, typologies=day == DAYS - 1) for day in progress.counted(range(DAYS), _day)
    ]
    progress.step("documents and lists")
    for day in range(DAYS):
        bank.land_documents(landing, day)
    bank.land_sanctions(landing)
    with Folder(warehouse).reading() as manifest:
        start = date.fromisoformat(manifest.business_date) if manifest.business_date else days[0]
    run_dates(start, max(start, days[-1]), {})
    with connect(warehouse) as con:
        print()
        for title, query in _FINDINGS.items():
            print_table(con.sql(query), title)
        pairs, owned = (con.sql(query).fetchall() for query in (_CLOSEST_CALL, _OWNED))
    programs = os.path.relpath(Path(sys.executable).parent)
    explain = "".join(f"  {programs}/fcg explain {keys}\n" for (keys,) in pairs)
    path = "".join(f"  {programs}/fcg path {key}\n" for (key,) in owned)
    print(
        "Open the workbench, by the link that this prints:\n"
        f"  {programs}/fcg serve\n"
        "Or look further here:\n"
        f"""  {programs}/fcg query "select * from matching.matches where route = 'review' limit 5"\n"""
        f"  {programs}/fcg ask round_trips\n"
        f"  {programs}/fcg ask sanctioned_ownership\n"
        f"{path}{explain}  {programs}/dbt test\n"
        "Before you load your own data, delete the demo's two folders or set FCG_LANDING and FCG_WAREHOUSE."
    )


def _day(number: int) -> str:
    return f"the extracts of day {number + 1}"


def _claim(landing: Path, warehouse: Path, description: str) -> None:
    """Invented customers must never land among real ones."""
    marker = landing / ".demo"
    if marker.exists() and marker.read_text() == description:
        return
    for folder in (landing, warehouse):
        if folder.exists() and any(entry.name != ".gitignore" for entry in folder.iterdir()):
            raise Refusal(
                f"{folder} is in use. Set FCG_LANDING and FCG_WAREHOUSE to new folders for the demo."
            )
    landing.mkdir(parents=True, exist_ok=True)
    marker.write_text(description)
