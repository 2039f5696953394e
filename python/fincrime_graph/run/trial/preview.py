"""What edited seeds would change, found by running the published date with them on a copy."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from fincrime_graph.dbt_process import Listener, unheard
from fincrime_graph.errors import Refusal
from fincrime_graph.privacy.access import open_session
from fincrime_graph.project.layers import Layers, check_project
from fincrime_graph.review.queue import Queue
from fincrime_graph.run.trial.copy import open_trial

EXAMPLES = 3

_PAIRS = """
    select 'matches' as subject, ruleset as name, left_type, left_key, right_type, right_key, route
    from matching.matches
    union all
    select 'hits', list, record_type, record_key, list_type, list_key, route from matching.screening_hits
"""
_MEMBERS = "select record_key, entity_id from resolution.entity_members"
_QUEUE = f"select count(*) from ({Queue().query})"

_PAIR_CHANGES = f"""
    select
        subject,
        name,
        case
            when old.route is null then 'gained as ' || new.route
            when new.route is null then 'lost from ' || old.route
            else 'rerouted to ' || new.route
        end as change,
        count(*),
        min([left_key, right_key], {EXAMPLES})
    from old_pairs as old
    full join ({_PAIRS}) as new using (subject, name, left_type, left_key, right_type, right_key)
    where old.route is distinct from new.route
    group by all
    order by subject desc, name, change
"""
# A part is the records that are together both before and after. Ids are not compared, since they follow.
_ENTITY_CHANGES = f"""
    with parts as (
        select old.entity_id as old_id, new.entity_id as new_id, min(record_key) as record_key
        from old_members as old join ({_MEMBERS}) as new using (record_key)
        group by all
    ), changes as (
        select 'merges' as change, min(record_key, 2) as keys from parts group by new_id having count(*) > 1
        union all
        select 'splits', min(record_key, 2) from parts group by old_id having count(*) > 1
    )
    select 'entities', null, change, count(*), min(keys, {EXAMPLES}) from changes group by change order by change
"""


@dataclass(frozen=True)
class Change:
    # `matches`, with the name of their ruleset; `hits`, with that of their list; or `entities`.
    subject: str
    name: str | None
    change: str
    count: int
    # Pairs of record keys.
    examples: list[list[str]]


@dataclass(frozen=True)
class Preview:
    business_date: str
    notes: list[str]
    changes: list[Change]
    queue_before: int
    queue_after: int


def preview(
    project: Path,
    warehouse: Path,
    seeds: Path | None = None,
    progress: Listener = unheard,
    user: str | None = None,
) -> Preview:
    """The CSV files in the folder `seeds` stand in for the project's seeds of the same names."""
    check_project(project)
    edited = dict(_stand_ins(project, seeds)) if seeds else {}
    with open_trial(warehouse) as trial:
        trial.stage(trial.published)
        if edited:
            project = _with_seeds(project, edited, trial.place / "project")
        with _seen(warehouse, trial.copy.root, user) as before:
            if failures := trial.run(project, progress):
                raise Refusal(
                    "\n".join([*failures, "There is no preview, since a run would fail in this way."])
                )
            with _seen(warehouse, trial.copy.root, user) as after:
                return Preview(
                    trial.published.business_date,
                    trial.caveats(),
                    _changes(before, after),
                    *(con.execute(_QUEUE).fetchall()[0][0] for con in (before, after)),
                )


@contextmanager
def _seen(warehouse: Path, copy: Path, user: str | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """The user's rights are the warehouse's, whatever the edited seeds say."""
    with open_session(warehouse, user, copy=copy) as session:
        session.show(f"{_PAIRS} {_MEMBERS} {_QUEUE}")
        yield session.con


def _changes(before: duckdb.DuckDBPyConnection, after: duckdb.DuckDBPyConnection) -> list[Change]:
    rows = []
    for name, old, query in (
        ("old_pairs", _PAIRS, _PAIR_CHANGES),
        ("old_members", _MEMBERS, _ENTITY_CHANGES),
    ):
        after.register(name, before.sql(old).to_arrow_table())
        rows += after.execute(query).fetchall()
    return [Change(*row) for row in rows]


def _csv_files(folder: Path) -> list[Path]:
    """Editors and file managers leave hidden and lock files beside the real ones."""
    return [
        p
        for p in sorted(folder.rglob("*"))
        if p.suffix.lower() == ".csv" and not p.name.startswith((".", "~"))
    ]


def _stand_ins(project: Path, folder: Path) -> Iterator[tuple[Path, Path]]:
    """Each replaced seed's path within the project, with the file that replaces it."""
    unused = {f"{name.lower()}.csv": Path(files.own.shown) for name, files in Layers(project).seeds.items()}
    if not (files := _csv_files(folder)):
        raise Refusal(f"{folder} is not a folder with CSV files. Put edited copies of seeds in one.")
    for file in files:
        if file.name.lower() not in unused:
            raise Refusal(
                f"{file} is not named as a seed is, or is the second of its name. "
                "Keep only edited seeds, such as rulesets.csv, in that folder."
            )
        yield unused.pop(file.name.lower()), file


def _with_seeds(project: Path, edited: dict[Path, Path], copy: Path) -> Path:
    folders = {Path(folder).parts[0] for folder in Layers(project).folders("seed")}
    copy.mkdir()
    for entry in project.resolve().iterdir():
        if entry.name in folders:
            shutil.copytree(entry, copy / entry.name, copy_function=shutil.copyfile)
        else:
            (copy / entry.name).symlink_to(entry)
    for seed, file in edited.items():
        (copy / seed).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy / seed)
    return copy
