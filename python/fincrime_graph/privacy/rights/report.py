"""What is held on a person, as they may be told it. seeds/privacy/disclosures.csv lists all that is shown."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from fincrime_graph.errors import Refusal
from fincrime_graph.ingest.landing.config import split
from fincrime_graph.privacy.access import Permission, reading
from fincrime_graph.privacy.discovery.tables import SUBJECT_FINDINGS
from fincrime_graph.privacy.lineage.sharing import SHARING, checked, record_export
from fincrime_graph.privacy.rights import subjects
from fincrime_graph.privacy.rights.entries import Mark
from fincrime_graph.privacy.rights.others import mask_others
from fincrime_graph.privacy.rights.phrases import mentions, phrase_digest
from fincrime_graph.privacy.rights.requests import all_stored, earlier_erasure
from fincrime_graph.privacy.rights.store import Inflow, Store
from fincrime_graph.sql import identifier, identifiers, literal, literals

_ORIGIN = ["source", "held_from", "held_until", "file", "line", "run"]

Row = dict[str, Any]
THE_PERSON, _PURPOSE = "The data subject", "data_protection"
_UNSURE = "[not known to be yours]"
_DOCUMENTS, _FREE_TEXTS = {"documents", "findings"}, ("content", "file")


@dataclass
class Report:
    business_date: date
    records: list[str]
    # By name, a title and rows.
    sections: dict[str, tuple[str, list[Row]]] = field(default_factory=dict)
    # For the operator: what is held, and is neither shown nor left out on purpose.
    left_out: list[str] = field(default_factory=list)
    # Also for the operator: what a person should look at, and perhaps add by hand.
    notes: list[str] = field(default_factory=list)

    def columns(self, section: str) -> list[str]:
        """Those with a value in any row."""
        rows = self.sections[section][1]
        names = dict.fromkeys(name for row in rows for name in row)
        return [name for name in names if any(row.get(name) is not None for row in rows)]

    def to_json(self) -> str:
        rows = {name: rows for name, (_, rows) in self.sections.items()}
        whole = {"business_date": self.business_date, "records": self.records, **rows}
        return json.dumps(whole, default=str, ensure_ascii=False, indent=1) + "\n"

    def to_html(self) -> str:
        templates = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
        return templates.get_template("report.html.jinja").render(report=self, origin=_ORIGIN)


def make_report(
    root: Path, user: str | None, key: str, confirmed: Collection[str], deliver: Callable[[Report], object]
) -> Report:
    """It is recorded as shared once `deliver` has returned."""
    with reading(root, user, "subject report", key, tables=SHARING, permission=Permission.export) as read:
        store, day = all_stored(read)
        checked(read.session, THE_PERSON, _PURPOSE)
        if not (records := subjects.records_of(store, key)):
            if erasure := earlier_erasure(store, key):
                raise Refusal(
                    f"Nothing is held: erasure {erasure.erasure_id} of {erasure.erased_on} covers that key."
                )
            raise subjects.unknown()
        subjects.check_confirmed(key, records, confirmed)
        subjects.choose_records(store, records)
        report = Report(day, records)
        _add_received(report, store)
        _add_recipients(report, store)
        _add_findings(report, store)
        _drop_confidential(report, store)
        mask_others(store, records, _texts(report))
        deliver(report)
        record_export(read, THE_PERSON, _PURPOSE, records)
        return report


def _rows(store: Store, query: str) -> list[Row]:
    result = store.con.execute(query)
    names = [name for name, *_ in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _add_received(report: Report, store: Store) -> None:
    rules = {
        row["input_table"]: row
        for row in _rows(store, f"from {store.current('config.disclosures')} order by line")
    }
    report.sections |= {name: (rule["title"] or name, []) for name, rule in rules.items() if rule["columns"]}
    keys = {
        Mark.customer: report.records,
        Mark.account: store.column("select distinct account_key from holdings"),
    }
    for inflow in store.inflows:
        # A row that names a holder is that holder's alone, whichever account it is on.
        kind = Mark.customer if inflow.columns_of(Mark.customer) else Mark.account
        theirs = (
            " or ".join(inflow.among(column, keys[kind]) for column in inflow.columns_of(kind)) or "false"
        )
        rule = rules.get(inflow.input_table)
        if theirs == "false" or (rule and not rule["columns"]):
            continue
        versions = f"{store.versions(inflow.name)} where {theirs}"
        if rule is None:
            report.left_out += store.column(f"select {literal(inflow.input_table)} from {versions} limit 1")
            continue
        report.sections[inflow.input_table][1].extend(
            _rows(store, _disclosed(store, inflow, rule, kind, versions))
        )
        report.left_out += _unlisted(store, inflow, rule)


def _unlisted(store: Store, inflow: Inflow, rule: Row) -> Iterator[str]:
    listed = {name for each in ("columns", "sole_columns", "secret_columns") for name in split(rule[each])}
    for column in store.tables[inflow.name].columns:
        if not (column.startswith("source_") or {column, "*"} & listed):
            yield f"{inflow.input_table}.{column}"


def _disclosed(store: Store, inflow: Inflow, rule: Row, kind: Mark, versions: str) -> str:
    """Every version of the person's rows, with where it came from and when it was held."""
    table = store.tables[inflow.name]
    shown = [identifier(name) for name in split(rule["columns"]) if name in table.columns]
    sole = [identifier(name) for name in split(rule["sole_columns"]) if name in table.columns]
    rows = f"""
        select *, lead(_date) over (partition by {identifiers(table.key)} order by _date) as _until from {versions}"""
    if kind == Mark.account:
        # What happened on a joint account before they joined it, or after they left, is the others'.
        when = "ts::date" if "ts" in table.columns else "_date"
        joined = f"and not coalesce({when} < _joined_on, false)" if "ts" in table.columns else ""
        rows = f"""
            from ({rows}) inner join (
                select
                    account_key as _account, bool_or(is_joint) as _is_joint,
                    arg_min_null(joined_on, coalesce(joined_on, '-infinity')) as _joined_on,
                    max(coalesce(left_on, 'infinity')) as _left_on
                from holdings group by all
            ) on {inflow.key(inflow.columns_of(kind)[0])} = _account
            where not _is_joint or ({when} < _left_on {joined})"""
        sole = [f"if(_is_joint, null, {name}) as {name}" for name in sole]
    has_runs = "run_id" in store.tables["landing.files"].columns
    loads = f"""
        select file as source_file, business_date as _date, max({"run_id" if has_runs else "null"}) as _run
        from {store.current("landing.files")} where source = {literal(inflow.source)} group by all"""
    return f"""
        select
            {", ".join(shown + sole)}, {literal(inflow.source)} as source, _date as held_from, _until as held_until,
            source_file as file, source_line as line, coalesce(_run, _first_run) as run
        from ({rows})
        left join ({loads}) using (source_file, _date)
        left join (
            select business_date as _date, min(run_id) as _first_run
            from audit.runs where status = 'success' group by all
        ) using (_date)
        where _change <> 'delete'
        order by {"ts, " if "ts" in table.columns else ""}{identifiers(table.key)}, _date"""


def _add_findings(report: Report, store: Store) -> None:
    """A value that merely stands near theirs may be a stranger's, so the report gives its class alone."""
    found = f"""
        select distinct
            file, data_class, if(basis in ('known', 'row'), value, {literal(_UNSURE)}) as value, basis,
            file_type, modified_at
        from {store.current(SUBJECT_FINDINGS)} where record_key in ({literals(report.records)}) order by all"""
    rows = _rows(store, found)
    report.sections["findings"] = "Found in other documents", rows
    if any(row["value"] == _UNSURE for row in rows):
        report.notes.append(
            f"Found values that may be someone else's are not shown. {SUBJECT_FINDINGS} has them."
        )


def _drop_confidential(report: Report, store: Store) -> None:
    """That a file such as `SAR draft.docx` names the person would tip off."""
    purposes = _rows(store, f"from {store.current('config.purposes')} where is_confidential")
    digests = {phrase_digest(word) for row in purposes for word in split(row.get("telltale_words"))}

    def tips_off(row: Row) -> bool:
        return any(any(mentions(row.get(column) or "", digests)) for column in _FREE_TEXTS)

    for section in report.sections.keys() & _DOCUMENTS:
        rows = report.sections[section][1]
        if files := sorted({row["file"] for row in rows if tips_off(row)}):
            report.notes.append(f"Left out for a telltale word of purposes.csv: {', '.join(files)}.")
            rows[:] = [row for row in rows if not tips_off(row)]


def _texts(report: Report) -> list[tuple[Row, str]]:
    rows = [row for name in report.sections.keys() & _DOCUMENTS for row in report.sections[name][1]]
    return [(row, column) for row in rows for column in _FREE_TEXTS if row.get(column)]


def _add_recipients(report: Report, store: Store) -> None:
    """Sharing for a confidential purpose would tip off, and so may sharing for one that is not declared."""
    shared = f"from {SHARING} where record_key in ({literals(report.records)})"
    shared += f" and recipient <> {literal(THE_PERSON)}"
    query = f"""
        select distinct recipient, purpose, lawful_basis, shared_at, data, source_file as file, source_line as line
        {shared} and lawful_basis is not null and not is_confidential order by shared_at, recipient"""
    report.sections["recipients"] = "Recipients", _rows(store, query)
    report.left_out += store.column(
        f"select 'sharing for a purpose that purposes.csv lacks' {shared} and lawful_basis is null limit 1"
    )
