"""Operations on whole columns of text."""

from collections.abc import Callable
from datetime import date
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fincrime_graph.synthetic.dice import Dice, Ints, Mask

Text: TypeAlias = pa.Array
_LETTERS = pa.array(list("ABCDEFGHJKLMNPRSTUWXYZ"))


def join(*parts: Text | str | None, separator: str = "") -> Text:
    """Concatenate, leaving out nulls. Every row needs one part that is not null."""
    return pc.binary_join_element_wise(*parts, separator, null_handling="skip")


def digits(numbers: Ints, width: int = 0) -> Text:
    return pc.ascii_lpad(pa.array(numbers).cast(pa.string()), width, "0")


def letter(dice: Dice, name: str) -> Text:
    return _LETTERS.take(dice.below(name, len(_LETTERS)))


def pick(choices: list[str | None], index: Ints | Mask) -> Text:
    return pa.array(choices, pa.string()).take(index.astype(np.int64))


def when(mask: Mask, then: Text | str | None, otherwise: Text | str | None = None) -> Text:
    return pc.if_else(mask, then, otherwise)


def edit(values: Text, mask: Mask, change: Callable[[Text], Text]) -> Text:
    return pc.replace_with_mask(values, mask, change(values.filter(mask))) if mask.any() else values


def rewrite(values: Text, mask: Mask, pattern: str, replacement: str) -> Text:
    return edit(values, mask, lambda some: pc.replace_substring_regex(some, pattern, replacement))


def dates(start: date, days: Ints) -> pa.Array:
    return pa.array(np.datetime64(start) + days)


def times(start: date, seconds: Ints) -> pa.Array:
    return pa.array(np.datetime64(start, "s") + seconds)


def mistype(values: Text, mask: Mask, dice: Dice, name: str) -> Text:
    """Drop, double, swap or replace one character of the chosen values, none of which may be null."""

    def slip(some: Text) -> Text:
        length = pc.utf8_length(some).to_numpy()
        width = length.max() + 2
        characters = np.array(some.to_pylist(), f"U{width}").view(np.uint32).reshape(-1, width)
        kind = np.where(length < 3, 1, dice.below(f"{name} slip", 4)[mask])[:, None]
        at = (dice.uniform(f"{name} position")[mask] * (length - (kind[:, 0] == 2))).astype(int)[:, None]
        column = np.arange(width - 1)
        shift = np.select(
            [kind == 0, kind == 1, kind == 2],
            [1 * (column >= at), -1 * (column > at), 1 * (column == at) - (column == at + 1)],
        )
        typed = np.take_along_axis(characters, column + shift, axis=1)
        step = 1 + dice.below(f"{name} key", 9 * 25)[mask][:, None]
        for first, count in ((ord("0"), 10), (ord("a"), 26), (ord("A"), 26), (ord("а"), 32)):
            hit = (kind == 3) & (column == at) & (typed >= first) & (typed < first + count)
            typed = np.where(hit, first + (typed - first + 1 + step % (count - 1)) % count, typed)
        return pa.array(typed.astype(np.uint32).view(f"U{width - 1}").ravel(), pa.string())

    return edit(values, mask, slip)
