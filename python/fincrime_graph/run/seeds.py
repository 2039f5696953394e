"""Loads the seeds at the start of every run, so that no `dbt seed` comes first, and refuses bad rows."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal, refuse_all
from fincrime_graph.project.layers import Layers
from fincrime_graph.project.seeds import Seed
from fincrime_graph.sql import identifier, identifiers, literal, literals, registered
from fincrime_graph.storage.warehouse.draft import Draft

STAGED = ".staged"


@dataclass(frozen=True)
class Column:
    """A seed's column, as its YAML declares it."""

    name: str
    kind: str
    rules: Mapping[str, Any]
    delimiter: str = ","

    @property
    def text(self) -> str:
        default = self.rules.get("default")
        return f"coalesce({identifier(self.name)}, {literal(None if default is None else str(default))})"

    @property
    def is_number(self) -> bool:
        return self.kind.lower().startswith(("decimal", "double", "integer", "bigint"))

    @property
    def value(self) -> str:
        if values := self.rules.get("values"):
            cases = " ".join(f"when {literal(str(v).lower())} then {literal(str(v))}" for v in values)
            return f"try_cast(case lower({self.text}) {cases} end as {self.kind})"
        if self.is_number:
            # Spreadsheets save 0.8 as 0,8 in much of the world. No setting is as small as 0,800 thousands.
            number = (
                rf"regexp_replace({self.text}, '^(-?0|-?\d+),(\d\d?|\d{{4,}})$|^(0),(\d+)$', '\1\3.\2\4')"
            )
            exact = f"try_cast({number} as {self.kind})::double = try_cast({number} as double)"
            # Where cells are parted by semicolons, 5.000 may be five thousand.
            if self.delimiter == ";" or self.kind.lower() in ("integer", "bigint"):
                exact += rf" and not regexp_full_match({self.text}, '-?[1-9]\d?\d?\.\d{{3}}')"
            return f"if({exact}, try_cast({number} as {self.kind}), null)"
        return f"try_cast({self.text} as {self.kind})"

    @property
    def problem(self) -> str:
        values = self.rules.get("values")
        expected = f"one of {', '.join(map(str, values))}" if values else f"of type {self.kind}"
        empty = literal(f"{self.name} is empty" if self.rules.get("required") else None)
        wrong = f"{literal(f'{self.name} is ')} || {self.text} || {literal(f', which is not {expected}')}"
        if self.is_number:
            has_groups = rf"regexp_matches({self.text}, '\d[^\d]\d{{3}}\b')"
            wrong += f" || if({has_groups}, '. Write it with no mark between thousands', '')"
        return f"case when {self.text} is null then {empty} when {self.value} is null then {wrong} end"


def _columns(seed: Seed, header: list[str]) -> list[Column]:
    types = seed.config.get("column_types") or {}
    declared = [
        Column(
            name, column.get("data_type") or types.get(name, "varchar"), column["config"].get("meta") or {}
        )
        for name, column in seed.columns.items()
        if name != "line"
    ]
    unknown = [name for name in header if name not in seed.columns and name != "line"]
    if unknown and declared and all(column.get("data_type") for column in seed.columns.values()):
        raise Refusal(
            f"{seed.file} has the unknown column {unknown[0]}. Its columns are {', '.join(seed.columns)}."
        )
    return declared + [Column(name, types.get(name, "varchar"), {}) for name in unknown]


def staged_files(layers: Layers) -> list[Path]:
    """The new texts of seeds that an approved change is about to put in place."""
    return sorted(f for folder in layers.folders("seed") for f in (layers.root / folder).rglob(f".*{STAGED}"))


def check_settled(layers: Layers) -> None:
    if staged := staged_files(layers):
        raise Refusal(
            f"A change of rules was cut short and left {staged[0]}. Nothing was changed. "
            "Open the workbench's Rulesets page, which finishes it, and run again."
        )


def load_seed(draft: Draft, seed: Seed, fingerprint: str) -> None:
    with typed_rows(draft.con, seed) as typed:
        draft.write_history(seed.relation, typed, ["line"], fingerprint=fingerprint)


@contextmanager
def typed_rows(con: DuckDBPyConnection, seed: Seed) -> Iterator[str]:
    """A query for the seed's rows, with their defaults and lines."""
    rows = seed.rows()
    delimiter = rows.schema.metadata[b"delimiter"].decode()
    columns = [replace(column, delimiter=delimiter) for column in _columns(seed, rows.column_names)]
    absent = "".join(
        f", null::varchar as {identifier(c.name)}" for c in columns if c.name not in rows.column_names
    )
    text = f"select *{absent} from seed_rows"
    typed = f"select {', '.join(f'{c.value} as {identifier(c.name)}' for c in columns)}, line from ({text})"
    problems = f"select line, unnest([{', '.join(c.problem for c in columns)}]) as problem from ({text})"
    if key := (seed.config.get("meta") or {}).get("key"):
        first = f"min(line) over (partition by {identifiers(key)})"
        problems += f"""
            union all
            select line, concat('repeats the ', {literals([" and ".join(key)])}, ' of line ', {first})
            from ({typed}) qualify line > {first}
        """
    with registered(con, seed_rows=rows):
        found = con.execute(f"from ({problems}) where problem is not null order by all").fetchall()
        refuse_all([f"{seed.file} line {line}: {problem}." for line, problem in found])
        yield typed
