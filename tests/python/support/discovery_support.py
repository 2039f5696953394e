"""Runs discovery on a real warehouse without dbt, and writes documents with the usual libraries."""

import io
import zipfile
from datetime import date
from functools import cache
from types import SimpleNamespace

import docx
import duckdb
import pyarrow as pa
import xlsxwriter
import yaml
from benchmarks.discovery import shipped_patterns
from reportlab.pdfgen.canvas import Canvas

from dbt_project import ROOT
from fincrime_graph.privacy.discovery.names import Names
from fincrime_graph.privacy.discovery.run import discover
from fincrime_graph.privacy.discovery.scanner import Scanner
from fincrime_graph.project.seeds import Seed
from fincrime_graph.run import Run
from fincrime_graph.run.seeds import load_seed
from fincrime_graph.storage.warehouse.draft import open_draft
from fincrime_graph.storage.warehouse.runs import RunRecord

D1, D2, D3 = "2024-01-02", "2024-01-03", "2024-01-04"
VISA, MASTER, AMEX, IBAN = "4111111111111111", "5500005555555559", "378282246310005", "GB82WEST12345698765432"
NAMES = ["Ada Lovelace", "Łukasz Wójcik", "Jan van der Berg", "Mary Jane O'Brien", "Mark Price"]
_SEEDS = [
    "data_classes",
    "data_patterns",
    "scanner_columns",
    "date_formats",
    "placeholders",
    "words",
    "sources",
]
_TEXTS = ["record_key", "name", "given_name", "family_name", "customer_type", "email", "phone", "national_id"]
_CUSTOMER = pa.schema(
    dict.fromkeys([*_TEXTS, "entity_id", "card_number"], pa.string())
    | {f"other_{kind}": pa.list_(pa.string()) for kind in ("names", "emails", "phones", "identifiers")}
)


@cache
def scanner():
    return Scanner(shipped_patterns(), Names(NAMES), "name")


def scan(content, name="file.txt"):
    return scanner().scan(name, content if isinstance(content, bytes) else content.encode())


def found(content, name="file.txt"):
    return [(finding.data_class, finding.value) for finding in scan(content, name).findings]


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def pdf(*pages, field=None, **options):
    """A page of None is a drawing."""
    canvas = Canvas(buffer := io.BytesIO(), **options)
    if field:
        canvas.acroForm.textfield(value=field, x=50, y=50, width=300)
    for text in pages:
        canvas.drawString(50, 700, text) if text else canvas.rect(50, 50, 99, 99, fill=1)
        canvas.showPage()
    canvas.save()
    return buffer.getvalue()


def word(runs, rows=(), footer=""):
    document = docx.Document()
    paragraph = document.add_paragraph()
    for run in runs:
        paragraph.add_run(run)
    table = document.add_table(0, 2)
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.sections[0].footer.paragraphs[0].text = footer
    return written(document.save)


def excel(*sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def zipped(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@cache
def _declared(folder):
    files = (yaml.safe_load(path.read_text()) for path in folder.glob("*.yml"))
    return {seed["name"]: seed for file in files for seed in file["seeds"]}


class Office:
    def __init__(self, root):
        self.root, self.landing = root, root / "landing"
        self.customers, self.said, self._edits = {}, [], {}

    def customer(self, key, name, email=None, **values):
        row = {"record_key": key, "entity_id": key, "name": name, "email": email, "customer_type": "person"}
        self.customers[key] = row | values

    def land(self, day, file, content):
        path = self.landing / "documents" / day / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def edit(self, seed, change):
        self._edits[seed] = change

    def run(self, day, **variables):
        self.con = duckdb.connect()
        with open_draft(self.con, self.root / "warehouse", date.fromisoformat(day)) as draft:
            for name in _SEEDS:
                if f"config.{name}" not in draft.tables or name in self._edits:
                    self._load_seed(draft, name)
            self.con.register("given", pa.Table.from_pylist(list(self.customers.values()), _CUSTOMER))
            draft.write_table("graph.customer", "from given")
            draft.write_table("resolution.entity_members", "select entity_id, record_key from given")
            draft.write_table(
                "inputs.accounts", "select record_key, '' as account_id, card_number from given"
            )
            holders = "select record_key as customer_key, record_key as account_key from given"
            draft.write_table("inputs.account_holders", holders)
            project = SimpleNamespace(library="")
            summary = discover(
                Run(draft, project, RunRecord(day), self.landing, variables, False, self.said.append)
            )
            draft.folder.publish(draft.manifest)
        return summary

    def query(self, sql):
        return self.con.execute(sql).fetchall()

    def values(self):
        return sorted(value for (value,) in self.query("select value from privacy.findings"))

    def attributed(self, file):
        """What is taken to be each customer's in a file, but for emails."""
        rows = self.query(f"""
            select record_key, list(value order by value) filter (data_class <> 'email')
            from privacy.subject_findings where file like '%/{file}' group by all""")
        return {key: values or [] for key, values in rows}

    def _load_seed(self, draft, name):
        (shipped,) = ROOT.glob(f"seeds/*/{name}.csv")
        (path := self.root / shipped.name).write_text(self._edits.get(name, str)(shipped.read_text()))
        declared = _declared(shipped.parent)[name]
        columns = {column["name"]: {"config": {}} | column for column in declared["columns"]}
        seed = {"path": path, "file": path.name, "relation": f"config.{name}", "columns": columns}
        load_seed(draft, Seed(**seed, shipped=None, config=declared.get("config", {})), "")
