"""The one error that users see."""

import re
from collections.abc import Sequence

MOST_LISTED = 20
_ABOUT_A_ROW = ("ConversionException", "InvalidInputException", "OutOfRangeException")


class Refusal(Exception):
    """Work that was not done. The message says where, what and what next, and quotes no personal data."""


def refuse_all(problems: Sequence[str]) -> None:
    """Report every problem at once, so that one round of fixing is enough."""
    if problems:
        more = [f"And {len(problems) - MOST_LISTED:,} more."] if len(problems) > MOST_LISTED else []
        raise Refusal("\n".join([*problems[:MOST_LISTED], *more]))


def describe_failure(error: Exception) -> str:
    """An error's text, without the values that DuckDB quotes when a query fails on a row."""
    text = str(error)
    if type(error).__name__ in _ABOUT_A_ROW:
        return re.sub(r"""["'\d].*["'\d]|\d""", "…", text.partition("\n\nLINE ")[0], flags=re.DOTALL)
    return text
