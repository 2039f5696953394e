"""The runner that hands buckets to Spark. It starts Spark when it is given the first."""

import re
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

import pyarrow as pa

from fincrime_graph.errors import Refusal
from fincrime_graph.resolve.matching.buckets import Bucket, Kernel
from fincrime_graph.resolve.spark.pages import from_pages, to_pages
from fincrime_graph.resolve.spark.setting import Setting
from fincrime_graph.resolve.spark.task import task

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# A job's input passes through the driver's JVM, so more than this is sent as several jobs.
JOB_BYTES, JOB_BUCKETS = 2**29, 10_000
START_SECONDS = 300
# The only parts of an error that are shown once data has been sent.
_HARMLESS = re.compile(
    r"WorkerFault: (.+)|(No module named '[\w.]+')|(OutOfMemoryError|ExecutorLostFailure|PYTHON_VERSION_MISMATCH)"
)
_SAME_EVERYWHERE = "Check that its workers are up, with this machine's Python and packages at PYSPARK_PYTHON"


@contextmanager
def on_spark(must_encrypt: bool, say: Callable[[str], None]) -> Iterator["SparkRunner | None"]:
    """The runner that FCG_SPARK asks for, if any."""
    if not (setting := Setting.from_environment()):
        yield None
        return
    with closing(SparkRunner(setting, must_encrypt)) as runner:
        yield runner
    if runner.jobs:
        say(
            f"{setting.name} ran {runner.jobs:,} jobs: {runner.buckets:,} buckets, {runner.bytes / 1e6:,.1f} MB."
        )


class SparkRunner:
    """`must_encrypt` refuses a cluster that would not encrypt what it shuffles and spills."""

    def __init__(self, setting: Setting, must_encrypt: bool) -> None:
        setting.check()
        self._setting, self._must_encrypt, self._held = setting, must_encrypt, ExitStack()
        self._session: SparkSession | None = None
        self.jobs = self.buckets = self.bytes = 0

    def __call__(self, kernel: Kernel, buckets: Iterable[Bucket]) -> Iterator[Bucket]:
        for job in _jobs(buckets):
            session = self.start()
            with self._reported("failed", has_data=True):
                pages = _apply(session, kernel, job)
            self.jobs, self.buckets = self.jobs + 1, self.buckets + len(job)
            self.bytes += sum(each.nbytes for each in job)
            yield from from_pages(pages)

    def close(self) -> None:
        self._held.close()

    def start(self) -> "SparkSession":
        self._session = self._session or self._started()
        return self._session

    def _started(self) -> "SparkSession":
        """A first job without data shows that there are workers: Spark would wait for them for ever."""
        with self._reported("could not start", has_data=False):
            from fincrime_graph.resolve.spark.session import open_session

            waiting = self._held.enter_context(ThreadPoolExecutor(1))
            session = self._held.enter_context(open_session(self._setting, self._must_encrypt))
            trial = waiting.submit(_apply, session, _echo, [to_pages(0, [pa.table({"trial": [0]})])])
            try:
                trial.result(START_SECONDS)
            except TimeoutError:
                what = f"gave this run no worker in {START_SECONDS} s"
                raise self._setting.refusal(
                    what, "Free or start one that has spark.executor.memory"
                ) from None
        return session

    @contextmanager
    def _reported(self, what: str, has_data: bool) -> Iterator[None]:
        try:
            yield
        except Refusal:
            raise
        except Exception as error:
            if found := _HARMLESS.search(str(error)):
                cause = next(filter(None, found.groups()))
            else:
                cause = type(error).__name__ if has_data else " ".join(str(error).splitlines()[:2])
            raise self._setting.refusal(f"{what}: {cause.rstrip('.')}", _SAME_EVERYWHERE) from None


def _jobs(buckets: Iterable[Bucket]) -> Iterator[list[pa.Table]]:
    job: list[pa.Table] = []
    size = 0
    for bucket in buckets:
        job.append(to_pages(len(job), bucket))
        size += job[-1].nbytes
        if size >= JOB_BYTES or len(job) == JOB_BUCKETS:
            yield job
            job, size = [], 0
    if job:
        yield job


def _apply(session: "SparkSession", kernel: Kernel, job: list[pa.Table]) -> pa.Table:
    # A tag tells the jobs apart in Spark's event log.
    session.clearTags()
    session.addTag(getattr(kernel, "func", kernel).__name__)
    pages = session.createDataFrame(pa.concat_tables(job).combine_chunks())
    # By its hash, a bucket would often share a task with another while a core stood idle.
    buckets = pages.repartitionById(len(job), "bucket").groupBy("bucket")
    return buckets.applyInArrow(task(kernel), pages.schema).toArrow()


def _echo(*tables: pa.Table) -> Bucket:
    return tables
