"""Opens and closes a Spark session, on a cluster's master or through Spark Connect."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from fincrime_graph.resolve.spark.setting import Setting

_ENCRYPTED = "spark.io.encryption.enabled"
_OF_THE_DRIVER = {
    "spark.app.name": "fincrime-graph",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # Also without FCG_KEY: PySpark otherwise hands its JVM the data in a plain file.
    _ENCRYPTED: "true",
    # A job's input is bounded, and its result with it.
    "spark.driver.maxResultSize": "0",
}
_OF_THE_SESSION = {
    # It would put buckets together by their bytes, which say little of their work.
    "spark.sql.adaptive.enabled": "false",
    # A row is a page of up to a megabyte.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "32",
    "spark.sql.execution.arrow.localRelationThreshold": "0",
}


@contextmanager
def open_session(setting: Setting, must_encrypt: bool) -> Iterator[SparkSession]:
    with ExitStack() as stack:
        if setting.is_connect:
            session = SparkSession.builder.remote(setting.url).create()
        else:
            session = SparkSession(stack.enter_context(_driver(setting)))
        stack.callback(session.stop)
        if must_encrypt and str(session.conf.get(_ENCRYPTED, "false")).lower() != "true":
            raise setting.refusal(
                "would write personal data to its disks in the clear, although FCG_KEY is set",
                f"Start it with {_ENCRYPTED}=true",
            )
        for name, value in _OF_THE_SESSION.items():
            session.conf.set(name, value)
        yield session


@contextmanager
def _driver(setting: Setting) -> Iterator[SparkContext]:
    """Settings of spark-defaults.conf outrank those that are given here as variables."""
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    os.environ.setdefault("SPARK_DRIVER_MEMORY", "4g")
    if setting.is_on_this_machine:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    conf = SparkConf().setMaster(setting.url).setAll(list(_OF_THE_DRIVER.items()))
    # The JVM's log would break up dbt's.
    gateway = launch_gateway(conf, {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL})
    # Leaving closes the JVM's input, at which it removes its files and ends.
    with gateway.proc:
        yield SparkContext(conf=conf, gateway=gateway)
