"""A real Spark cluster on loopback: a standalone master, two workers, and a Spark Connect server on request."""

import os
import pickle
import re
import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from fincrime_graph.resolve.spark.pages import from_pages, to_pages

PATIENCE = 900
# These JVMs live for a minute, in which compiling well and collecting in parallel do not pay.
_JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"
_LOGGING = """
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
logger.started.name = org.apache.spark.deploy
logger.started.level = info
logger.connect.name = org.apache.spark.sql.connect.service.SparkConnectServer
logger.connect.level = info
"""


def in_process(kernel, buckets):
    """A runner with no JVM. Kernels and buckets travel as they do to Spark, and the pages arrive backwards."""
    kernel = pickle.loads(pickle.dumps(kernel))
    for bucket in buckets:
        yield _sent(kernel(*_sent(bucket)))


def _sent(bucket):
    (arrived,) = from_pages(to_pages(0, bucket)[::-1])
    return arrived


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def stuck_once(mark, kernel, *tables):
    """The first worker to get here leaves its process id in `mark`, and waits to be killed."""
    with suppress(FileExistsError):
        mark.symlink_to(str(os.getpid()))
        time.sleep(PATIENCE)
    return kernel(*tables)


def quoting(table):
    raise ValueError(table.to_pylist())


class Cluster:
    def __init__(self, folder):
        self.folder, self._processes = folder, []
        home = Path(find_spec("pyspark").origin).parent
        self._bin = home / "bin"
        (folder / "conf").mkdir()
        (folder / "conf/log4j2.properties").write_text(_LOGGING)
        settings = {
            "spark.ui.enabled": "false",
            "spark.master.rest.enabled": "false",
            "spark.local.dir": folder / "local",
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": folder,
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            # A loaded machine must not pass for a lost one.
            "spark.network.timeout": f"{PATIENCE}s",
            "spark.worker.timeout": PATIENCE,
            "spark.python.authenticate.socketTimeout": f"{PATIENCE}s",
            # The first job then waits for both workers.
            "spark.cores.max": 2,
            "spark.scheduler.minRegisteredResourcesRatio": 1,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": f"{PATIENCE}s",
        }
        (folder / "conf/spark-defaults.conf").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
        self.env = {
            "SPARK_HOME": str(home),
            "SPARK_CONF_DIR": str(folder / "conf"),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "JAVA_TOOL_OPTIONS": _JAVA,
            "PYSPARK_PYTHON": sys.executable,
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).parent), *sys.path]),
        }

    def start(self):
        places = ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
        master = self._start("master", "spark-class", "org.apache.spark.deploy.master.Master", *places)
        self.url = self._logged(master, "master", r"Starting Spark master at (spark://\S+)")
        self.workers = [
            self._start(
                name,
                *("spark-class", "org.apache.spark.deploy.worker.Worker", *places),
                *("--cores", "1", "--memory", "1g", "--work-dir", self.folder / name, self.url),
            )
            for name in ("one", "two")
        ]

    def connect_server(self):
        """Returns its address. It does not encrypt what it writes."""
        server = self._start(
            "connect",
            *("spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
            *("--master", self.url, "--conf", "spark.connect.grpc.binding.address=127.0.0.1"),
            *("--conf", "spark.connect.grpc.binding.port=0", "spark-internal"),
        )
        return "sc://127.0.0.1:" + self._logged(server, "connect", r"server started at: \S+:(\d+)")

    def kill_worker_of(self, pid):
        """As if the machine were lost: the worker, its executor and their Python processes."""
        above = {parent.pid for parent in psutil.Process(pid).parents()}
        (worker,) = [each for each in self.workers if each.pid in above]
        _kill(worker)

    def stop(self):
        for process in self._processes:
            _kill(process)

    def _start(self, name, program, *args):
        with (self.folder / f"{name}.log").open("w") as log:
            command, env = [self._bin / program, *args], os.environ | self.env
            self._processes.append(
                subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log)
            )
        return self._processes[-1]

    def _logged(self, process, name, pattern):
        def found():
            text = (self.folder / f"{name}.log").read_text()
            assert process.poll() is None, text
            return re.search(pattern + r"\s", text)

        return wait_for(found)[1]


def _kill(process):
    if process.poll() is None:
        family = psutil.Process(process.pid)
        for each in [family, *family.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()
