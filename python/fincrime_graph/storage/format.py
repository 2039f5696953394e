"""The version of the way in which a warehouse is stored.

One number stands for every file. A release that raises it writes `format.json` first, so that earlier releases keep
out before anything else has changed. Manifests and SQLite files repeat it, since they can be put back alone.
"""

import json
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.files import replace_file

FORMAT = 1
FILE = "format.json"


def check(found: int, where: object) -> None:
    if found > FORMAT:
        raise Refusal(
            f"{where} has format {found}, and this release reads up to format {FORMAT}. Nothing was changed. "
            "Upgrade fincrime-graph, or restore a backup from before the later release wrote to it."
        )


def read(root: Path) -> int:
    """Refuses a later format. A warehouse that names none has the first."""
    try:
        found = int(json.loads((root / FILE).read_bytes())["format"])
    except (FileNotFoundError, NotADirectoryError):
        return 1
    except (ValueError, TypeError, KeyError):
        raise Refusal(f"{root / FILE} is damaged. Restore it from a backup.") from None
    check(found, root)
    return found


def note(root: Path) -> None:
    if not (root / FILE).exists():
        replace_file(root / FILE, json.dumps({"format": FORMAT}).encode())
