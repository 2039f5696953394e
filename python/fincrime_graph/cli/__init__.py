"""The `fcg` command. Each command imports what it needs when it runs, so that starting is quick."""

import atexit
import gc
import sys
from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperGroup

from fincrime_graph import progress
from fincrime_graph.cli import (
    access,
    ask,
    backup,
    check,
    cypher,
    demo,
    evaluate,
    explain,
    export,
    history,
    imports,
    key,
    network,
    profile,
    project,
    provenance,
    query,
    review,
    rules,
    run,
    serve,
    stream,
    subject,
    train,
    trial,
)
from fincrime_graph.errors import Refusal, describe_failure, is_disk_full
from fincrime_graph.unasked import leave_pandas_out

# The panels of `fcg --help`, in the order of the work.
PANELS: dict[str, dict[str, Callable[..., None] | typer.Typer]] = {
    "Start": {
        "init": project.init,
        "demo": demo.demo,
        "seed": project.seed,
        "docs": project.docs,
    },
    "Load": {
        "profile": profile.profile,
        "check": check.check,
        "run": run.run,
        "import": imports.app,
    },
    "Investigate": {
        "serve": serve.serve,
        "query": query.query,
        "ask": ask.ask,
        "path": network.path,
        "cypher": cypher.cypher,
        "metrics": network.metrics,
        "history": history.history,
        "export": export.export,
    },
    "Review and tune matching": {
        "review": review.app,
        "explain": explain.explain,
        "evaluate": evaluate.evaluate,
        "preview": trial.preview,
        "train": train.train,
    },
    "Monitor": {
        "rules": rules.app,
        "stream": stream.app,
    },
    "Answer for personal data": {
        "subject": subject.app,
        "trace": provenance.trace,
        "sparql": provenance.sparql,
        "erase-queries": access.erase_queries,
    },
    "Operate": {
        "status": backup.status,
        "verify": trial.verify,
        "backup": backup.backup,
        "restore": backup.restore,
        "user": serve.app,
        "key": key.app,
    },
}
_NAMES = [name for commands in PANELS.values() for name in commands]


class _InOrder(TyperGroup):
    """Typer would list the groups of commands last."""

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(self.commands, key=_NAMES.index)


def _with_progress(context: typer.Context) -> None:
    context.with_resource(progress.shown(f"fcg {context.invoked_subcommand}"))


def _assembled(wanted: str = "") -> typer.Typer:
    """With the one command that is wanted, if there is such a one: Typer prepares all that it is given."""
    built = typer.Typer(
        cls=_InOrder,
        callback=_with_progress,
        help="Builds and reads an investigation graph. Input is in FCG_LANDING, results are in FCG_WAREHOUSE.",
        no_args_is_help=True,
        add_completion=False,
        # A rich traceback would print the values of variables.
        pretty_exceptions_enable=False,
    )
    for panel, commands in PANELS.items():
        for name, command in commands.items():
            if wanted in _NAMES and name != wanted:
                continue
            if isinstance(command, typer.Typer):
                built.add_typer(command, name=name, rich_help_panel=panel)
            else:
                parser = query.TakingSql if command is query.query else None
                built.command(name, cls=parser, rich_help_panel=panel)(command)
    return built


app = _assembled()


def main() -> None:
    leave_pandas_out()
    # Python would end by searching all that was imported for garbage.
    atexit.register(gc.freeze)
    try:
        _assembled(*sys.argv[1:2])(prog_name="fcg")
    except Exception as error:
        if not (isinstance(error, Refusal | OSError) or is_disk_full(describe_failure(error))):
            raise
        print(describe_failure(error), file=sys.stderr)
        sys.exit(1)
