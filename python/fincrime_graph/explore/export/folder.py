"""Where an export may go."""

import os
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.files import check_replaceable


def check_free(folder: Path, warehouse: Path) -> None:
    if not str(folder).isprintable():
        raise Refusal("The folder's path holds a character that cannot be printed. Name another.")
    if not os.access(warehouse, os.W_OK):
        raise Refusal(
            f"{warehouse} cannot be written, so the export cannot be recorded. Check its permissions."
        )
    if folder.is_relative_to(warehouse.resolve()):
        raise Refusal(f"{folder} is inside the warehouse. Name a folder outside it.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Refusal(
            f"{folder} is there already, and an export overwrites nothing. Name a new or empty folder."
        )
    check_replaceable(folder)
