"""The job of examples/cron, started by BusyBox's cron from a crontab folder of the test's own."""

import fcntl
import os
import shlex
import shutil
import subprocess

import pytest

import forks
from dbt_project import ROOT
from storage_support import released
from worker_support import until

EXAMPLE = ROOT / "examples/cron"


@pytest.fixture
def project(tmp_path):
    """Published up to 2024-01-03, and laid out as the example expects."""
    project = released(tmp_path)
    shutil.copy(EXAMPLE / "daily.sh", project.root)
    for program in ("fcg", "dbt"):
        starter = f'#!/bin/sh\nexec {shlex.join(forks.command(program))} "$@"\n'
        project.write(f".venv/bin/{program}", starter).chmod(0o700)
    settings = (EXAMPLE / "daily.env").read_text().replace("/srv/fincrime/.venv", f"{project.root}/.venv")
    settings = settings.replace("/srv/fincrime", str(tmp_path)).replace("/mnt", str(tmp_path))
    project.write("daily.env", settings)
    project.backups, project.status = tmp_path / "backups/fincrime", project.root / "logs/daily.status"
    return project


def daily(project, day):
    return subprocess.run(["./daily.sh", day], cwd=project.root, env={}, capture_output=True, text=True)


def test_cron_catches_up_tests_and_backs_up(project, tmp_path):
    applets = shutil.which("busybox") and subprocess.check_output(["busybox", "--list"], text=True).split()
    if "crond" not in (applets or []) or os.getuid():
        pytest.skip("this needs root, and a busybox with crond, such as Debian's busybox-static")
    # Every minute, up to a fixed date, and with no mail.
    command = (EXAMPLE / "crontab").read_text().splitlines()[-1].split(maxsplit=5)[5]
    (tmp_path / "crontabs").mkdir()
    line = f"* * * * * {command.replace('/srv/fincrime', str(project.root))} 2024-01-05\n"
    (tmp_path / "crontabs/root").write_text(line)

    arguments = ["-f", "-c", tmp_path / "crontabs", "-L", tmp_path / "cron.log"]
    with subprocess.Popen(["busybox", "crond", *arguments], env={}) as cron:
        try:
            until(lambda: any(project.root.glob("logs/daily-*.log")), "cron to start the job")
        finally:
            cron.terminate()
    with (project.root / "logs/daily.lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)

    (log,) = project.root.glob("logs/daily-*.log")
    assert project.status.read_text() == "2024-01-05 done\n", log.read_text()
    runs = project.query("select business_date::varchar, status from audit.runs order by run_id")
    assert runs[3:] == [("2024-01-04", "success"), ("2024-01-05", "success")]
    assert '"which": "test"' in (project.root / "target/run_results.json").read_text()
    assert "are intact" in project.fcg("restore", "--check", project.backups).stdout
    assert "Backed up 2024-01-05" in log.read_text()


def test_a_failure_is_printed_and_stops_later_dates_but_not_the_backup(project):
    project.land("bank", "2024-01-04", "customers.csv", "")
    job = daily(project, "2024-01-05")
    assert (job.returncode, project.status.read_text()) == (1, "2024-01-05 failed: run\n")
    assert "bank/2024-01-04/customers.csv" in job.stderr and "Backed up 2024-01-03" in job.stderr
    assert project.query("select max(business_date)::varchar from audit.runs") == [("2024-01-04",)]


def test_two_jobs_do_not_overlap(project):
    with project.write("logs/daily.lock", "").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        job = daily(project, "2024-01-05")
    assert (job.returncode, "is still going" in job.stderr) == (75, True)
    assert not project.status.exists() and not project.backups.exists()
