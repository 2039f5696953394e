"""Work that runs dbt. It goes on after its request has ended, one job at a time."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fincrime_graph.dbt_process import Listener
from fincrime_graph.errors import Refusal
from fincrime_graph.review.desk import Conflict
from fincrime_graph.storage.warehouse.folder import Folder
from fincrime_graph.workbench.guards import log_failure

MOST_KEPT = 50

Kind = Literal["preview", "erasure"]
State = Literal["running", "done", "failed"]


@dataclass
class Job:
    kind: Kind
    # The publication when it began.
    serial: int
    # An erasure's, in the ledger.
    number: int
    state: State = "running"
    step: str = "Starting"
    result: Any = None
    failure: str | None = None
    is_unwanted: bool = False


class Jobs:
    """A preview holds its publication and shows its keys, so it ends with that: it may be what is erased."""

    def __init__(self, root: Path) -> None:
        self._folder = Folder(root)
        self._jobs: dict[Hashable, Job] = {}
        self._lock = threading.RLock()

    def get(self, key: Hashable) -> Job | None:
        with self._lock:
            self._jobs = {
                key: job
                for key, job in self._jobs.items()
                if job.state == "running" or not self._is_stale(job)
            }
            return self._jobs.get(key)

    def start(self, kind: Kind, key: Hashable, work: Callable[[Listener], object], number: int = 0) -> Job:
        with self._lock:
            self.check_room(kind)
            for earlier in self._jobs.values():
                earlier.is_unwanted |= kind == "erasure"
            self._jobs.pop(key, None)
            job = self._jobs[key] = Job(kind, self._folder.serial(), number)
            self._jobs = dict(list(self._jobs.items())[-MOST_KEPT:])
        threading.Thread(target=self._run, args=(job, work), daemon=True).start()
        return job

    def check_room(self, kind: Kind) -> None:
        """An erasure does not wait for a preview: that stops at its next step."""
        with self._lock:
            for job in self._jobs.values():
                if job.state == "running" and (job.kind == "erasure" or kind == "preview"):
                    what = "A preview" if job.kind == "preview" else "An erasure"
                    raise Conflict(f"{what} is running, and one job runs at a time. Try again when it ends.")

    def _is_stale(self, job: Job) -> bool:
        return job.kind == "preview" and (job.is_unwanted or job.serial != self._folder.serial())

    def _run(self, job: Job, work: Callable[[Listener], object]) -> None:
        def progress(step: str) -> None:
            if self._is_stale(job):
                raise Refusal("The preview was stopped.")
            job.step = step

        try:
            job.result = work(progress)
        except Refusal as refusal:
            job.failure = str(refusal)
        except Exception as error:
            log_failure(error)
            job.failure = f"The {job.kind} failed. The workbench's log says where."
        job.state = "failed" if job.failure else "done"
