"""Where input is read and where everything is stored."""

import os
from pathlib import Path


def landing() -> Path:
    return Path(os.environ.get("FCG_LANDING") or "landing").resolve()


def warehouse() -> Path:
    return Path(os.environ.get("FCG_WAREHOUSE") or "warehouse").resolve()
