import json
import os
import re
import signal
import subprocess
import sys
from datetime import date
from itertools import islice, pairwise

import httpx2

from fincrime_graph.detect.stream.messages import Decoder
from fincrime_graph.synthetic import Bank, traffic

# `fcg`, with the bank that dbt has published for all tests in place of a run of its own.
FCG = """
import os, shutil, sys
from fincrime_graph.cli import main
from fincrime_graph.detect.stream import demo
published = sys.argv.pop()
demo.CUSTOMERS = 200
demo.dbt_run = lambda *_: shutil.copytree(published, os.environ["FCG_WAREHOUSE"]) and []
main()
"""


def test_the_traffic_is_in_order_but_for_its_planted_flaws():
    cards = Bank(500).cards()
    values = [value.encode() for _, value in islice(traffic.messages(cards, date(2024, 1, 1)), 4000)]
    decoded = Decoder().decode(values)
    times = decoded.events["ts"].to_pylist()
    backwards = [earlier - later for earlier, later in pairwise(times) if later < earlier]
    assert {each.days for each in backwards} == {1}
    assert 0 < len(decoded.faults) < 40 and 0 < len(values) - len(set(values)) < 40
    assert "is_fraud" not in json.loads(values[0])
    assert times[-1].date() > date(2024, 1, 2)


def test_the_demo_runs_it_all_on_its_own_and_ends_on_ctrl_c(project, staffed, tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    # Each of these would be refused, were it heeded.
    own = {
        "FCG_KEY": "x",
        "FCG_STREAM_MODEL": "absent.onnx",
        "FCG_KAFKA_ACKS": "0",
        "FCG_STREAM_START": "never",
    }
    with subprocess.Popen(
        [sys.executable, "-c", FCG, "stream", "demo", "--seconds", "900", "--rate", "500", staffed.warehouse],
        cwd=project.root,
        env=project.env | own | {"TMPDIR": str(scratch)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as demo:
        try:
            printed = ""
            while not (
                "code=" in printed and re.search(r"distant_transactions.*\n.*\*{4}\d{4}; \w", printed)
            ):
                line = demo.stdout.readline()
                assert line, printed
                printed += line
            url, code = re.search(r"(http\S+)#/sign-in\?code=(\S+)", printed).groups()
            with httpx2.Client(
                base_url=url, headers={"X-Requested-With": "test"}, trust_env=False, timeout=180
            ) as web:
                web.post("api/sign-in/link", json={"code": code}).raise_for_status()
                alerts = web.get(
                    "api/stream/alerts", params={"rule": "distant_transactions", "limit": 500}
                ).json()["alerts"]
                assert len(web.get("api/stream").json()["workers"]) == 1
        finally:
            os.killpg(demo.pid, signal.SIGINT)
        printed += demo.stdout.read()
    assert (
        alerts
        and all(len(each["places"]) == 2 for each in alerts)
        and any(each["customers"] for each in alerts)
    )
    assert demo.returncode == 0 and "Traceback" not in printed, printed
    assert re.search(r"messages: [1-9]\d* alerts", printed)
    assert not list(scratch.iterdir())
    assert not project.warehouse.exists() and not project.landing.exists()
