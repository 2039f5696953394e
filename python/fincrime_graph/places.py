"""Where input is read and where everything is stored. The defaults lie in the dbt project."""

import os
from pathlib import Path


def landing(project: Path = Path()) -> Path:
    return Path(os.environ.get("FCG_LANDING") or project / "landing").resolve()


def warehouse(project: Path = Path()) -> Path:
    return Path(os.environ.get("FCG_WAREHOUSE") or project / "warehouse").resolve()
