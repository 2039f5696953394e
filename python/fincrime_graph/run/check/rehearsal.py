"""A run that keeps nothing, and goes on after a refusal."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import duckdb

from fincrime_graph import progress
from fincrime_graph.errors import Refusal, describe_failure
from fincrime_graph.run.state import Run


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # What could not be judged, because of a problem.
    waiting: list[str] = field(default_factory=list)
    # The files that a run would load, with their rows.
    files: dict[str, int] = field(default_factory=dict)

    @contextmanager
    def of(self, subject: str) -> Iterator[None]:
        """Notes what the block refuses. A table is missing if its seed or model was refused before."""
        progress.step(subject)
        try:
            yield
        except (Refusal, OSError, duckdb.Error) as error:
            if isinstance(error, duckdb.CatalogException) and self.problems:
                self.waiting.append(subject)
            else:
                each = re.split(r"\n(?=\S+\.(?:csv|sql|py)\b)", describe_failure(error))
                self.problems += [problem for problem in each if problem not in self.problems]

    def mention(self, file: str) -> bool:
        return any(file in problem for problem in self.problems)


@dataclass
class Rehearsal(Run):
    findings: Findings = field(default_factory=Findings)

    def notice(self, kind: str, message: str) -> None:
        self.findings.warnings.append(message)
