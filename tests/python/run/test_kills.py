"""Real dbt runs, killed at seeded moments while people read and decide."""

import random
import shutil
import signal
from contextlib import ExitStack

import duckdb

from dbt_project import DbtProject
from effort import IS_THOROUGH
from fincrime_graph.review.desk import open_desk
from fincrime_graph.run.trial.segments import damaged_segments
from fincrime_graph.storage.ledger import open_ledger
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.storage.warehouse.reader import connect
from history_support import Extracts, Reviewers, stored_rows

# On each of two dates.
KILLS = [10, 40] if IS_THOROUGH else [3, 7]
MODEL_STARTS = "open */target/compiled/*"
SEGMENT_WRITTEN = "open */data/*.parquet"
# Before the manifest is in place, and just after.
PUBLISHING = [(["os.rename */published/*"], 0), (["os.remove */draft.json"], 0)]
# From the first stage to the last, and none that a decision changes.
SEEN = """
    select
        (select max(business_date) from landing.files),
        (select sum(hash(record_key, label)) from graph.customer),
        (select sum(hash(record_key)) from screening.subjects),
        (select sum(hash(record_key)) from resolution.entity_members),
        (select sum(hash(edge_id)) from graph.transaction)
"""


def moments(dice, count, models):
    """In the order of the run, so that each falls in work that no attempt has finished."""
    for done in sorted(dice.randrange(models - 10) for _ in range(count - len(PUBLISHING))):
        if dice.random() < 0.5:
            yield [MODEL_STARTS] * done + [SEGMENT_WRITTEN], dice.uniform(0, 0.005)
        else:
            yield [MODEL_STARTS] * (done + 1), dice.uniform(0, 0.1)
    yield from PUBLISHING


def read(project):
    with Folder(project.warehouse).reading() as manifest, duckdb.connect() as con:
        assert not list(damaged_segments(con, project.warehouse, manifest))
    if not manifest.business_date:
        return None
    with connect(project.warehouse, query=SEEN) as con:
        return con.execute(SEEN).fetchone()


def test_killed_runs_show_no_partial_date_lose_no_decision_and_recover(project, tmp_path):
    dice, extracts, reviewers = random.Random(3), Extracts(project, 3), Reviewers(project, 3)
    models = len([*project.root.glob("models/**/*.sql"), *project.root.glob("models/**/*.py")])
    spared = DbtProject(tmp_path / "spared")
    for offset, kills in enumerate(KILLS):
        day, before, seen = extracts.land(offset), read(project), []
        with ExitStack() as stack:
            if before:
                reviewers.look()
                desk = stack.enter_context(open_desk(project.warehouse))
            for moment in moments(dice, kills, models):
                run = project.start_run(day, die_at=moment)
                if before:
                    reviewers.decide(desk)
                output = run.communicate()
                assert run.returncode == -signal.SIGKILL, output
                seen.append(read(project))
        project.run(day)

        if before:
            shutil.copytree(project.warehouse / "ledger", spared.warehouse / "ledger", dirs_exist_ok=True)
        project.run(day, env={"FCG_WAREHOUSE": str(spared.warehouse)})
        assert seen == [before] * (kills - 1) + [read(spared)]
        assert stored_rows(project) == stored_rows(spared)

    statuses = dict(project.query("select status, count(*) from audit.runs group by all"))
    assert statuses.keys() == {"interrupted", "success"}
    reviewers.check()
    assert len(reviewers.made) > KILLS[-1] / 2
    with open_ledger(project.warehouse) as ledger:
        assert ledger.problems() == []
    assert not list(project.warehouse.glob("tmp/*"))
    with Folder(project.warehouse).reading() as manifest:
        assert {
            str(file.relative_to(project.warehouse)) for file in project.warehouse.glob("data/*/*")
        } == manifest.paths()
