"""A result: an Arrow table that reads well in a terminal and in a notebook."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any

import pyarrow as pa

from fincrime_graph.cells import printable

SHOWN_ROWS = 20
WIDEST_CELL = 120


@dataclass(frozen=True, repr=False)
class Rows:
    """`rows[0]` is a row as a dict, `rows["name"]` a column as a list, and `rows.arrow` the table."""

    arrow: pa.Table

    def __len__(self) -> int:
        return len(self.arrow)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for batch in self.arrow.to_batches(10_000):
            yield from batch.to_pylist()

    def __getitem__(self, key: int | str | slice) -> Any:
        if isinstance(key, slice):
            return Rows(self.arrow[key])
        if isinstance(key, str):
            return self.arrow[key].to_pylist()
        return self.arrow.slice(range(len(self))[key], 1).to_pylist()[0]

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """By this, Polars, DuckDB and others take it as it is."""
        return self.arrow.__arrow_c_stream__(requested_schema)

    def to_pandas(self) -> Any:
        # By default, a column of ids that has a null would be rounded to floats.
        return self.arrow.to_pandas(integer_object_nulls=True)

    def __repr__(self) -> str:
        lines = self._cells()
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        return "\n".join([*padded, self._count()])

    def _repr_html_(self) -> str:
        kinds = self.arrow.schema.types
        is_number = [
            pa.types.is_integer(k) or pa.types.is_floating(k) or pa.types.is_decimal(k) for k in kinds
        ]

        def row(tag: str, cells: list[str]) -> str:
            return "<tr>{}</tr>".format(
                "".join(
                    f'<{tag} style="text-align:{"right" if right else "left"}">{escape(cell)}</{tag}>'
                    for cell, right in zip(cells, is_number, strict=True)
                )
            )

        head, *body = self._cells()
        # The classes keep a notebook from reading text between dollar signs as a formula.
        return (
            f'<table class="tex2jax_ignore mathjax_ignore"><thead>{row("th", head)}</thead>'
            f"<tbody>{''.join(row('td', cells) for cells in body)}</tbody></table><small>{self._count()}</small>"
        )

    def _cells(self) -> list[list[str]]:
        columns = [column.to_pylist() for column in self.arrow.slice(0, SHOWN_ROWS).columns]
        return [list(map(_text, line)) for line in [self.arrow.column_names, *zip(*columns, strict=True)]]

    def _count(self) -> str:
        count = f"{len(self):,} row{'s' * (len(self) != 1)}"
        return f"The first {SHOWN_ROWS} of {count}" if len(self) > SHOWN_ROWS else count


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        value = json.dumps(value, default=str, ensure_ascii=False)
    text = printable("" if value is None else str(value)).replace("\n", " ")
    return text if len(text) <= WIDEST_CELL else f"{text[: WIDEST_CELL - 1]}…"
