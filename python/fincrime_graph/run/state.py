"""What the models of one run share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from fincrime_graph.detect.monitoring.rules import Rule, read_rules
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import Config, read_config
from fincrime_graph.resolve.matching.buckets import Runner
from fincrime_graph.run.project import Project
from fincrime_graph.storage.warehouse.draft import Draft
from fincrime_graph.storage.warehouse.runs import RunRecord


@dataclass
class Run:
    draft: Draft
    project: Project
    record: RunRecord
    landing: Path
    variables: Mapping[str, object]
    full_refresh: bool
    say: Callable[[str], None]
    # What pairs and scores records on other machines, if anything does.
    runner: Runner | None = None

    def option(self, name: str) -> list[str]:
        """A `--vars` value, given as a list or as words separated by commas."""
        value = self.variables.get(name)
        words = value if isinstance(value, list) else str("" if value is None else value).split(",")
        return [word for word in (str(word).strip() for word in words) if word]

    def flag(self, name: str) -> bool:
        """A `--vars` value that is true or false."""
        word = ",".join(self.option(name)).lower()
        if word not in ("", "true", "false", "yes", "no"):
            raise Refusal(f"{name} is {word}. Give true or false.")
        return word in ("true", "yes")

    def notice(self, kind: str, message: str) -> None:
        """Tell the operator, and keep it in `audit.notices`."""
        self.record.notices.append({"kind": kind, "message": message})
        self.record.save(self.draft.folder)
        self.say(f"{kind.capitalize()}: {message}")

    @cached_property
    def sources(self) -> Config:
        """What the source seeds declare."""
        return read_config(self.draft.con)

    @cached_property
    def rules(self) -> list[Rule]:
        return read_rules(self.project.root)

    @property
    def follows_on(self) -> bool:
        """Whether the date before was built as this one is, so that working on changes alone is enough."""
        return (
            bool(self.last_date)
            and not self.full_refresh
            and self.draft.manifest.configurations[self.last_date] == self.record.configuration_sha256
        )

    @property
    def last_date(self) -> str:
        """The published date before this one, or nothing."""
        manifest = self.draft.manifest
        return max((day for day in manifest.configurations if day < manifest.business_date), default="")


_active: Run | None = None


def activate(run: Run | None) -> None:
    global _active
    _active = run


def active() -> Run:
    """The run in progress. dbt hands a Python model only a connection, so models ask here."""
    if _active is None:
        raise Refusal("Models are built only by `dbt run` and `dbt build`, with the project's hooks on.")
    return _active
