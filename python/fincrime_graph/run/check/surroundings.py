"""What a run needs of the machine."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from fincrime_graph import tuning
from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.audit import Receipt
from fincrime_graph.run.check.rehearsal import Rehearsal
from fincrime_graph.storage.encryption.keyring import State
from fincrime_graph.storage.warehouse.folder import Folder

# What the benchmarks' first loads store for a byte of CSV, and what a run with no rows does.
_GROWTH, _LEAST_BYTES = 2, 5_000_000
_PACKED = 4


def check_warehouse(folder: Folder) -> None:
    folder.check_own()
    folder.keys()
    State.read(folder.root).check_finished(folder.root)
    tuning.chunks(0, 1)
    place = _existing(folder.root)
    if not (place.is_dir() and os.access(place, os.W_OK)):
        raise Refusal(f"{folder.root} cannot be written. Check its permissions, or set FCG_WAREHOUSE.")


def check_disk(run: Rehearsal, earlier: Sequence[Receipt], new: Sequence[Receipt]) -> None:
    """A full extract that follows another adds only its changes."""
    loaded = {(receipt.source, receipt.input_table, receipt.part) for receipt in earlier}
    needed = _LEAST_BYTES + _GROWTH * sum(
        receipt.bytes * (_PACKED if receipt.file.lower().endswith((".gz", ".parquet")) else 1)
        for receipt in new
        if receipt.load_type != "full" or (receipt.source, receipt.input_table, receipt.part) not in loaded
    )
    root = run.draft.folder.root
    free = shutil.disk_usage(_existing(root)).free
    message = f"{root} has {free / 1e6:,.0f} MB free, and this date may add {needed / 1e6:,.0f} MB. Free some space."
    if free < needed / 2:
        raise Refusal(message)
    if free < needed * 2:
        run.notice("warning", message)


def _existing(path: Path) -> Path:
    return next(each for each in [path, *path.parents] if each.exists())
