"""The one error that users see."""

import errno
import os
import re
from collections.abc import Sequence

MOST_LISTED = 20
DISK_FULL = "The disk is full: free some space, and try again."
_LINES = 10**6
_NOT_ABOUT_A_ROW = {f"{kind}Exception" for kind in ("Binder", "Catalog", "Parser", "IO", "OutOfMemory")}


class Refusal(Exception):
    """Work that was not done. The message says where, what and what next, and quotes no personal data."""

    def __init__(self, message: str = "", *more: object) -> None:
        super().__init__(with_plain_lines(message), *more)


def shipped_line(line: int, replaced_on: int = 0) -> int:
    """A shipped seed row's `line`, which sorts before the project's rows and tells where it is written."""
    return (line - _LINES) * _LINES + replaced_on


def lines_of(line: int) -> tuple[int, int]:
    """A seed row's line in the shipped file and in the project's, with 0 for none."""
    return (line // _LINES + _LINES, line % _LINES) if line < 0 else (0, line)


def with_plain_lines(message: str) -> str:
    def plain(found: re.Match[str]) -> str:
        shipped, own = lines_of(int(found[0]))
        return str(own) if own else f"{shipped} (shipped)"

    return re.sub(r"\blines? [-\d, and]+", lambda lines: re.sub(r"-\d{12}\b", plain, lines[0]), message)


class Unavailable(Refusal):
    """The request is sound, and can be made again once the warehouse can take it."""


def is_disk_full(text: str) -> bool:
    """By an error's text, which is all that is left of it once DuckDB or dbt has passed it on."""
    return any(os.strerror(number) in text for number in (errno.ENOSPC, errno.EDQUOT)) or DISK_FULL in text


def listed(problems: Sequence[str]) -> list[str]:
    more = [f"And {len(problems) - MOST_LISTED:,} more."] if len(problems) > MOST_LISTED else []
    return [*problems[:MOST_LISTED], *more]


def refuse_all(problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of fixing is enough."""
    if problems:
        raise Refusal("\n".join(listed(problems)))


def describe_failure(error: Exception) -> str:
    """An error's text, unless it is about a row: DuckDB and Arrow then quote the row's values."""
    if isinstance(error, Refusal | OSError) or type(error).__name__ in _NOT_ABOUT_A_ROW:
        text = str(error)
        return f"{text}\n{DISK_FULL}" if is_disk_full(text) and not isinstance(error, Refusal) else text
    return (
        f"{type(error).__name__} on a row. Its text is left out of logs, since it may quote personal data. "
        "To see it, give the model's compiled SQL to fcg query."
    )
