"""Short ways to write Splink's comparisons. The first level whose condition holds applies."""

from typing import Any

Level = dict[str, Any]
Comparison = dict[str, Any]

SWAPPED = "given_l = family_r or family_l = given_r"


def level(condition: str, tf: str | None = None, **settings: Any) -> Level:
    return {"sql_condition": condition, "tf_adjustment_column": tf, **settings}


def same(column: str) -> Level:
    """Exact agreement, which counts for more the rarer the value is."""
    return level(equal(column), tf=column)


def fixed(m: float | None = None, u: float | None = None) -> dict[str, Any]:
    """Probabilities that are set and not trained, as for a level too rare to turn up in a sample."""
    given = {name: value for name, value in {"m": m, "u": u}.items() if value}
    return {f"{name}_probability": value for name, value in given.items()} | {
        f"fix_{name}_probability": True for name in given
    }


def equal(column: str) -> str:
    return f"{column}_l = {column}_r"


def starts_alike(column: str, letters: int) -> str:
    return f"left({column}_l, {letters}) = left({column}_r, {letters})"


def similar(column: str, least: float) -> str:
    return f"jaro_winkler_similarity({column}_l, {column}_r) >= {least}"


def edits(column: str, most: int) -> str:
    return f"damerau_levenshtein({column}_l, {column}_r) <= {most}"


def missing(column: str) -> str:
    return f"{column}_l is null or {column}_r is null"


def comparison(name: str, null: str, *levels: Level | str, **otherwise: Any) -> Comparison:
    return {
        "output_column_name": name,
        "comparison_levels": [
            level(null, is_null_level=True),
            *(level(each) if isinstance(each, str) else each for each in levels),
            level("else", **otherwise),
        ],
    }
