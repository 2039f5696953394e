"""Turns a rule's Jinja into SQL. The daily run uses this too, and not dbt's result, so that the two cannot drift."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NoReturn

import jinja2
from jinja2 import meta
from jinja2.sandbox import SandboxedEnvironment

from fincrime_graph.detect.monitoring.files import ProjectFiles
from fincrime_graph.detect.monitoring.syntax import MOST_CHARACTERS
from fincrime_graph.errors import Refusal
from fincrime_graph.sql import identifier

# The schema in which a rule's SQL finds what it names with ref().
PUBLISHED = "published"
_UNSET = object()
_ENVIRONMENT = SandboxedEnvironment(
    undefined=jinja2.StrictUndefined, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]
)


class _Returned(Exception):
    """Carries what a macro gives to dbt's return()."""


def render(files: ProjectFiles, rule: str) -> tuple[str, dict[str, Any]]:
    """The rule's SQL, and what it gives to config()."""
    declared: dict[str, Any] = {}

    def config(given: dict[str, Any] | None = None, **more: Any) -> str:
        given = (given or {}) | more
        declared.update(given | given.get("meta", {}))
        return ""

    def ref(*names: str) -> str:
        if names[-1] not in files.models | files.seeds:
            raise Refusal(f"it reads {names[-1]}, which is no model or seed.")
        return f"{PUBLISHED}.{identifier(names[-1])}"

    def var(name: str, default: object = _UNSET) -> object:
        if (value := files.variables.get(name, default)) is _UNSET or name == "business_date":
            raise Refusal(f"the stream has no variable {name}. Put numbers in rule_settings.csv.")
        return value

    def give(value: object) -> NoReturn:
        raise _Returned(value)

    def macro(name: str) -> Callable[..., object]:
        def call(*arguments: object, **named: object) -> object:
            module = _compiled(files.macros[name])[0].make_module(given_to(files.macros[name]))
            try:
                return getattr(module, name)(*arguments, **named)
            except _Returned as returned:
                return returned.args[0]

        return call

    def given_to(text: str) -> dict[str, object]:
        return {name: macro(name) for name in _compiled(text)[1] & files.macros.keys()} | own

    own: dict[str, object] = {"config": config, "ref": ref, "var": var, "return": give, "execute": True}
    own["rule_setting"] = lambda name: files.setting(rule, name)
    text = files.text(files.rules[rule])
    try:
        return _bounded(_compiled(text)[0].generate(given_to(text))), declared
    except jinja2.UndefinedError as error:
        raise Refusal(
            f"{error.message}. A rule's Jinja has ref, config, var, rule_setting and the project's macros."
        ) from None
    except (
        jinja2.TemplateError,
        ArithmeticError,
        TypeError,
        ValueError,
        LookupError,
        RecursionError,
        MemoryError,
    ) as error:
        raise Refusal(f"its Jinja fails: {str(error) or type(error).__name__}") from None


def _bounded(pieces: Iterable[str]) -> str:
    """It stops once the SQL is too long to be accepted."""
    text = ""
    for piece in pieces:
        if len(text := text + piece) > MOST_CHARACTERS:
            break
    return text


@cache
def _compiled(text: str) -> tuple[jinja2.Template, set[str]]:
    parsed = _ENVIRONMENT.parse(text)
    return _ENVIRONMENT.from_string(parsed), meta.find_undeclared_variables(parsed)
