"""`fcg status`, `fcg backup` and `fcg restore`."""

from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph import places, progress

Place = Annotated[Path, typer.Argument(metavar="DIR", help="The folder that holds the backups.")]


def status() -> None:
    """Show the warehouse's format, published date, latest run and key."""
    from importlib.metadata import version

    from fincrime_graph.storage import format
    from fincrime_graph.storage.warehouse.folder import Folder
    from fincrime_graph.storage.warehouse.runs import read_run

    print(f"release: {version('fincrime-graph')}, which reads up to format {format.FORMAT}", flush=True)
    folder = Folder(places.warehouse())
    print(f"warehouse: {folder.root}")
    with folder.reading() as manifest:
        run = read_run(folder)
    if run and run.status == "running" and not folder.has_writer():
        run.settle(manifest.run_id)
    print(f"format: {format.read(folder.root) if run else 'none'}")
    print(f"published: {manifest.business_date or 'none'}")
    print(f"latest run: {f'{run.business_date}, {run.status}' if run else 'none'}")
    print(f"key: {folder.keys().key_id or 'none'}")


def backup(
    place: Place,
    keep: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Then delete all but the newest N backups.")
    ] = None,
) -> None:
    """Add a checked backup to a folder. Runs, reviewers and the stream can go on meanwhile."""
    from fincrime_graph.privacy.access import logged
    from fincrime_graph.storage.backup.index import Index
    from fincrime_graph.storage.backup.take import remove_older, take_backup

    root, place = places.warehouse(), place.resolve()
    with logged(root, None, "backup", str(place)):
        made = take_backup(root, place)
    print(f"Backed up {Index.read(made).business_date or 'the ledgers'} to {made}")
    for removed in remove_older(place, keep) if keep else []:
        print(f"Deleted {removed}")


def restore(
    place: Annotated[Path, typer.Argument(metavar="DIR", help="A backup, or their folder for the newest.")],
    ledgers: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Take decisions and erasures from this warehouse or backup."),
    ] = None,
    check: Annotated[bool, typer.Option("--check", help="Only check the backup's files.")] = False,
) -> None:
    """Make a new warehouse at FCG_WAREHOUSE from a backup."""
    from fincrime_graph.privacy.rights.requests import carry_out_all
    from fincrime_graph.storage.backup import restore
    from fincrime_graph.storage.backup.index import Index, check_files, find

    root, found = places.warehouse(), find(place.resolve())
    index = Index.read(found)
    if check:
        check_files(found, index.files)
        print(f"All {len(index.files):,} files of {found} are intact.")
        return
    source = restore.restore(
        found,
        root,
        ledgers and ledgers.resolve(),
        lambda copy: carry_out_all(Path(), copy, progress.step, print),
    )
    print(f"Restored {index.business_date or 'the ledgers'} from {found} to {root}")
    recorded = "Decisions, erasures, legal holds, credentials and sent documents"
    if restore.is_warehouse(source):
        print(f"{recorded} are those that {source} has now.")
    else:
        print(
            f"{recorded} are as of {Index.read(source).taken_at[:19].replace('T', ' ')} UTC. Later ones are lost: "
            "anyone erased since is back, and revoked credentials work. Repeat those before you let anyone in."
        )
