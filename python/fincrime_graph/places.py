"""Where input is read and where everything is stored. The defaults lie in the dbt project."""

import os
from pathlib import Path

_LIBRARY = Path(__file__).resolve().parent
# The dbt package. A wheel holds it inside the library, and a checkout is it.
SHIPPED = _LIBRARY / "shipped" if (_LIBRARY / "shipped").is_dir() else _LIBRARY.parents[1]
MANUAL = SHIPPED / "docs"


def landing(project: Path = Path()) -> Path:
    return Path(os.environ.get("FCG_LANDING") or project / "landing").resolve()


def warehouse(project: Path = Path()) -> Path:
    return Path(os.environ.get("FCG_WAREHOUSE") or project / "warehouse").resolve()
