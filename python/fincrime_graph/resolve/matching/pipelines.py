"""Pipelines: each resolves the party records of its own sources, by its own rulesets."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fincrime_graph.sql import literal, literals

MAIN = "main"
_SOURCE = "split_part(record_key, ':', 1)"


def listed(text: str | None) -> list[str]:
    """`bank|crm` is [bank, crm]."""
    return [
        name for name in (part.strip().lower() for part in (text or "").replace(",", "|").split("|")) if name
    ]


@dataclass(frozen=True)
class Pipelines:
    """Each pipeline's sources. The one that has none takes all others."""

    sources: dict[str, list[str]]

    @classmethod
    def of(cls, rows: Iterable[dict[str, Any]]) -> "Pipelines":
        return cls({row["pipeline"].lower(): listed(row["sources"]) for row in rows} or {MAIN: []})

    @property
    def of_record(self) -> str:
        """SQL for the pipeline of `record_key`."""
        named = [
            f"when {_SOURCE} in ({literals(sources)}) then {literal(name)}"
            for name, sources in self.sources.items()
            if sources
        ]
        rest = literal(next(name for name, sources in self.sources.items() if not sources))
        return f"case {' '.join(named)} else {rest} end" if named else rest

    def running(self, ruleset: dict[str, Any]) -> list[str]:
        return listed(ruleset.get("pipelines")) or list(self.sources)

    def filter(self, ruleset: dict[str, Any], side: str) -> str | None:
        """A ruleset's own filter for its source or target side, narrowed to its pipelines' records."""
        own: str | None = ruleset[f"{side}_filter"]
        if ruleset[f"{side}_type"] != "customer" or set(self.running(ruleset)) >= self.sources.keys():
            return own
        # The line break ends a comment in the filter.
        return f"{self.of_record} in ({literals(self.running(ruleset))})" + (f" and ({own}\n)" if own else "")
