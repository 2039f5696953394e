"""Forecasts what a file costs a run, from the measurements in docs/benchmarks.md."""

from dataclasses import dataclass

import numpy as np

# Customers, then seconds, peak GB and stored MB: of a customers file alone, and of a whole bank.
_ALONE = {
    "first": [(0, 14.7, 0.42, 1), (1e6, 37.8, 2.6, 556), (1e7, 303, 14.5, 5500)],
    "daily": [(0, 10.7, 0.41, 0), (1e6, 15.9, 1.2, 5), (1e7, 79, 6.2, 51)],
}
_BANK = {"first": (209.3, 7.35, 3185), "daily": (50.4, 2.49, 131)}
# Of that bank of a million customers: its other rows, those that come on a later date, and those of them that are new.
_OTHER_ROWS, _DAILY_ROWS, _NEW_ROWS = 14.2e6, 4.5e6, 0.35e6
# The bytes of the values in one of its rows.
_CUSTOMER_BYTES, _OTHER_BYTES = 150, 70
# A date's files are held in memory, at this many times their size.
_HELD = 3


@dataclass(frozen=True)
class Cost:
    seconds: int
    memory_gb: float
    disk_mb: int


def forecast(table: str, load_type: str, rows: int, loaded_bytes: int, file_bytes: int) -> dict[str, Cost]:
    """By case. `loaded_bytes` is the size of the values that are mapped, and `file_bytes` that of all."""
    width = loaded_bytes / max(rows, 1) / (_CUSTOMER_BYTES if table == "customers" else _OTHER_BYTES)
    # About half of what is stored is keys and ids, whatever the rows hold.
    wide = np.array([1, 1, (1 + width) / 2])
    base = {date: _alone(date, 0) for date in _BANK}
    rest = {date: np.array(_BANK[date]) - _alone(date, 1e6) for date in _BANK}
    # Peaks do not add up: the largest table sets them.
    new_row = (
        np.array([rest["first"][0], _BANK["first"][1] - base["first"][1], rest["first"][2]]) / _OTHER_ROWS
    )
    if table == "customers":
        first, daily = (_alone(date, rows) * wide for date in _BANK)
    elif load_type == "append":
        first, daily = (base[date] + rows * new_row * wide for date in _BANK)
    else:
        same_row = (rest["daily"] - _NEW_ROWS * new_row) / _DAILY_ROWS
        first, daily = base["first"] + rows * new_row * wide, base["daily"] + rows * same_row * wide
    first[1] = max(first[1], base["first"][1] + _HELD * file_bytes / 1e9)
    costs = {"first_load": first, "daily": daily}
    if table == "customers":
        costs["whole_bank_first_load"] = first + rest["first"] * rows / 1e6
        costs["whole_bank_daily"] = daily + rest["daily"] * rows / 1e6
    return {
        case: Cost(round(s), round(float(gb), 1), max(1, round(mb))) for case, (s, gb, mb) in costs.items()
    }


def _alone(date: str, customers: float) -> np.ndarray:
    sizes, *figures = np.array(_ALONE[date]).T
    beyond = max(1, customers / sizes[-1])
    return np.array([np.interp(customers, sizes, figure) * beyond for figure in figures])
