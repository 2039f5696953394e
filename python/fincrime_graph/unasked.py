"""Keeps pandas out of a process until somebody asks for it.

Where it is installed, as the extra `spark` has it, Arrow and DuckDB import it to see whether their arguments are
its objects. That takes a quarter of a second, and this library passes them none.
"""

import sys
import traceback

_ON_THE_WAY = ("importlib", "_frozen_importlib", "pyarrow", "duckdb")
_NO_USE_FOR_IT = ("fincrime_graph", "dbt")


class _Finder:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name != "pandas":
            return
        callers = traceback.walk_stack(sys._getframe(1))
        packages = (frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in callers)
        if next((each for each in packages if each not in _ON_THE_WAY), None) in _NO_USE_FOR_IT:
            raise ModuleNotFoundError("pandas is imported only where it is asked for", name=name)


def leave_pandas_out() -> None:
    """An analyst's Python model, and PySpark, still get it."""
    sys.meta_path.insert(0, _Finder)
