"""`fcg init`, `fcg seed` and `fcg docs`."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer

from fincrime_graph.errors import Refusal
from fincrime_graph.places import MANUAL


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or a dbt project.")],
) -> None:
    """Start your own project, or add the package to a dbt project. No file is overwritten."""
    from fincrime_graph.project.start import start

    started = start(folder)
    if not started.written:
        print(f"{folder} uses fincrime-graph already. Nothing was changed: pip install is all of an upgrade.")
        return
    print(f"{'Started a project in' if started.is_new else 'Added the package to'} {folder}:")
    print("".join(f"  {file}\n" for file in started.written), end="")
    if started.left:
        print("These have a name or place that would extend the package. fcg.yml leaves them as they are:")
        print("".join(f"  {file}\n" for file in started.left), end="")
    print(
        "In that folder, try `fcg demo`. Or put extracts in landing/bank/2024-01-02/ and run:\n"
        "  dbt run --vars '{business_date: 2024-01-02}'"
    )


def seed(
    name: Annotated[str | None, typer.Argument(help="Such as users. Without it, list them.")] = None,
) -> None:
    """Print a seed as a run reads it: the shipped rows, with the project's laid over them."""
    from fincrime_graph.project.layers import Layers
    from fincrime_graph.project.seeds import Seed

    layers = Layers(Path())
    if name is None:
        for each, files in sorted(layers.seeds.items()):
            print(f"{each:20}{files.own.shown if files.own.path.exists() else 'as shipped'}")
        return
    if (name := name.removesuffix(".csv")) not in layers.seeds:
        raise Refusal(f"There is no seed {name}. fcg seed lists them.")
    rows = Seed.of(layers, name).rows().drop_columns("line")
    writer = csv.DictWriter(sys.stdout, rows.column_names, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows.to_pylist())


def docs(
    page: Annotated[str | None, typer.Argument(help="Such as project. Without it, list them.")] = None,
) -> None:
    """Print a page of the manual."""
    pages = {path.stem: path for path in sorted(MANUAL.rglob("*.md"))}
    if page is None:
        print(f"In {MANUAL}:", *sorted(pages), sep="\n  ")
    elif path := pages.get(Path(page).stem):
        print(path.read_text("utf-8"), end="")
    else:
        raise Refusal(f"The manual has no page {page}. fcg docs lists them.")
