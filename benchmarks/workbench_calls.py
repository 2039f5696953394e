"""The requests that the workbench's benchmark times. Each function draws them from what one user sees."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from random import Random
from typing import Any, NamedTuple

from duckdb import DuckDBPyConnection


class Call(NamedTuple):
    method: str
    path: str
    params: Mapping[str, object] | None = None
    # Sent as JSON.
    body: object = None


Calls = Callable[[DuckDBPyConnection, Random, int], Iterable[Call]]


def sample(con: DuckDBPyConnection, query: str, random: Random, count: int) -> list[tuple[Any, ...]]:
    order = f"hash(drawn, {random.getrandbits(31)})"
    return con.execute(f"from ({query}) as drawn order by {order} limit {count}").fetchall()


def me(con: DuckDBPyConnection, random: Random, count: int) -> Iterator[Call]:
    """Its first request opens the user's session."""
    for _ in range(count):
        yield Call("GET", "/api/me")


ENDPOINTS: dict[str, Calls] = {
    "me": me,
}
