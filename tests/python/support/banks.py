"""Banks that many modules read. Each is built once, by whichever of pytest's workers asks first."""

import csv
import fcntl
import os
import shutil

from dbt_project import DbtProject
from lists_support import ofac, sdn

# Markup, a template, a formula, a quote and a right-to-left override.
HOSTILE = "<img src=x onerror=alert(1)></script>${1+1}'=cmd()\u202eevil"

_COLUMNS = ["customer_id", "full_name", "date_of_birth", "national_id", "address", "jurisdiction"]
_PLANTED = [
    # One entity with a hostile name.
    ("H1", f"Hugo {HOSTILE}", "1971-02-03", "811-22-9001", f"1 {HOSTILE} Road", "GB"),
    ("H2", f"Hugo {HOSTILE}", "1971-02-03", "811-22-9001", f"1 {HOSTILE} Road", "GB"),
    # One entity in two jurisdictions.
    ("M1", "Marit Oldervik", "1980-05-06", "811-22-7345", "4 Quay Lane", "GB"),
    ("M2", "Marit Oldervik", "1980-05-06", "811-22-7345", "77 Secretgrove Avenue", "US"),
    # Sanctions hits.
    ("S1", "Viktor Zorbanov", "1962-07-08", "", "9 Mill Walk", "GB"),
    ("S2", "Casimir Velloquent", "1955-09-10", "", "12 Canal Row", "US"),
    ("S3", f"Ottokar Brandvold {HOSTILE}", "", "", "", "GB"),
]


def demo(project, factory):
    (project.root / "printed").write_text(project.fcg("demo", "--customers", 200).stdout)


def staffed(project, factory):
    """The demo, and on 2024-01-04 the customers above (`bank:H1`, …) and the list entries `ofac:1` to `ofac:3`.

    Beside `admin` and `analyst` there are `ada` (administrator), `ivan` (investigator), `gwen` (investigator in GB)
    and `gil` (analyst in GB). Clearing a hit takes a second approver.
    """
    _copy_data(_built(demo, factory), project)
    users = ["ada,administrator,*,*", "ivan,investigator,*,*", "gwen,investigator,GB,*", "gil,analyst,GB,*"]
    project.seed("users", *users)
    approvals = project.root / "seeds/review/approvals.csv"
    approvals.write_text(approvals.read_text().replace("hit,reject,false", "hit,reject,true"))
    earlier = (project.landing / "bank/2024-01-03/customers.csv").read_bytes()
    with project.land("bank", "2024-01-04", "customers.csv", earlier).open("a", newline="") as file:
        writer = csv.DictWriter(file, next(csv.reader(earlier.decode().splitlines())), lineterminator="\n")
        writer.writerows(dict(zip(_COLUMNS, row, strict=True), business_domains="R") for row in _PLANTED)
    entries = [
        (1, "ZORBANOV, Viktor", "DOB 08 Jul 1962."),
        (2, "VELLOQUENT, Kasimir", "DOB 1955."),
        (3, f'"Ottokar Brandvold {HOSTILE}"'),
    ]
    project.land("ofac", "2024-01-04", "sdn.csv", sdn(*entries))
    for name in ("alt.csv", "add.csv"):
        project.land("ofac", "2024-01-04", name, ofac({0: 1, 1: 1}, width={"alt.csv": 5, "add.csv": 6}[name]))
    # These take the place of the demo's own entries.
    project.run("2024-01-04", accept_drop=["ofac.list_entries", "ofac.list_details"])


def copy_of(build, factory):
    built, project = _built(build, factory), DbtProject(factory.mktemp(build.__name__))
    _copy_data(built, project)
    shutil.copytree(built / "project/seeds", project.root / "seeds", dirs_exist_ok=True)
    project.printed = "".join(path.read_text() for path in built.glob("project/printed"))
    return project


def _built(build, factory):
    base = factory.getbasetemp().parent if "PYTEST_XDIST_WORKER" in os.environ else factory.getbasetemp()
    folder = base / f"built-{build.__name__}"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(DbtProject(folder), factory)
            (folder / "done").touch()
    return folder


def _copy_data(folder, project):
    shutil.copytree(folder / "landing", project.landing)
    shutil.copytree(folder / "warehouse", project.warehouse)
