"""Users' own functions: DuckDB macros in `udfs/*.sql`, and Python functions in `udfs/*.py`."""

import inspect
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import duckdb
from sqlglot import exp

from fincrime_graph.detect.monitoring import syntax
from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.errors import Refusal
from fincrime_graph.sql import identifier, identifiers

_CREATE = re.compile(
    rf"{syntax.BLANK}create\s+(?:or\s+replace\s+)?(?:temp\w*\s+)?(?:macro|function)\s+"
    r"(\w+)\s*(\(.*?\))\s*as\b(.*)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass
class Functions:
    # Each by name, with its file.
    macros: dict[str, tuple[str, str]] = field(default_factory=dict)
    python: dict[str, tuple[str, Callable[..., Any]]] = field(default_factory=dict)

    @classmethod
    def read(cls, files: ProjectFiles) -> "Functions":
        functions = cls()
        for path in files.layers.udfs("*.py") + files.layers.udfs("*.sql"):
            try:
                (functions._add_python if path.suffix == ".py" else functions._add_macros)(files, path)
            except (Refusal, duckdb.ParserException) as error:
                raise Refusal(f"{files.shown(path)}: {error}") from None
            except RecursionError:
                raise Refusal(f"{files.shown(path)}: {syntax.TOO_DEEP}") from None
        return functions

    @property
    def names(self) -> set[str]:
        return {*self.macros, *self.python}

    def create(self, con: duckdb.DuckDBPyConnection) -> None:
        for name, (file, function) in self.python.items():
            # DuckDB can replace and drop a macro, but not a Python function.
            inner, arguments = (
                f"{name}_{uuid.uuid4().hex}",
                identifiers(inspect.signature(function).parameters),
            )
            with _blaming(file, name):
                con.create_function(inner, function)
                con.execute(
                    f"create or replace macro {identifier(name)}({arguments}) as {inner}({arguments})"
                )
        for name, (file, definition) in self.macros.items():
            with _blaming(file, name):
                con.execute(f"create or replace macro {identifier(name)}{definition}")

    def remove(self, con: duckdb.DuckDBPyConnection) -> None:
        for name in self.names:
            con.execute(f"drop macro {identifier(name)}")

    def _add_macros(self, files: ProjectFiles, path: Path) -> None:
        for statement in duckdb.extract_statements(files.text(path)):
            if not (found := _CREATE.fullmatch(statement.query.rstrip("; \t\r\n"))):
                raise Refusal("every statement must be `create macro name(arguments) as expression`.")
            name, arguments, body = found.groups()
            for parsed in syntax.parse(f"select {body}"):
                syntax.check(parsed, self.names)
                inner = list(parsed.walk())[1:]
                if any(
                    isinstance(n, exp.Query | exp.Window | exp.UDTF) or n.meta.get("aggregates")
                    for n in inner
                ):
                    raise Refusal(
                        f"{name} may read only its arguments. Put queries and aggregates in the rule."
                    )
            self.macros[name.lower()] = files.shown(path), f"{arguments} as {body}"

    def _add_python(self, files: ProjectFiles, path: Path) -> None:
        module = ModuleType(path.stem)
        try:
            exec(compile(files.text(path), files.shown(path), "exec"), vars(module))
        except Exception as error:
            raise Refusal(f"it fails to load: {type(error).__name__}: {error}") from None
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == path.stem and not name.startswith("_"):
                try:
                    function.__annotations__ = types = inspect.get_annotations(function, eval_str=True)
                except (NameError, AttributeError, SyntaxError) as error:
                    raise Refusal(f"a type of {name} is unknown: {error}. Import it.") from None
                if {*inspect.signature(function).parameters, "return"} - types.keys():
                    raise Refusal(
                        f"give {name} a type for each argument and for its result, or start its name with _."
                    )
                self.python[name.lower()] = files.shown(path), function


@contextmanager
def _blaming(file: str, name: str) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        raise Refusal(f"{file}: DuckDB cannot take {name}: {error}") from None
