"""The tables of findings and of files, and the one way into them."""

from fincrime_graph.privacy.rights.entries import Mark
from fincrime_graph.privacy.rights.withholding import unless_erased
from fincrime_graph.storage.warehouse.draft import Draft

SOURCE = "documents"
FILES, FINDINGS, SUBJECT_FINDINGS = "privacy.scanned_files", "privacy.findings", "privacy.subject_findings"

ABOUT_FILE = {
    "file": "VARCHAR",
    "file_type": "VARCHAR",
    "bytes": "BIGINT",
    "owner": "VARCHAR",
    "modified_at": "TIMESTAMP",
}
FILE_COLUMNS = ABOUT_FILE | {
    "changed_at": "TIMESTAMP",
    "landed_on": "DATE",
    "scanned_on": "DATE",
    "status": "VARCHAR",
    "reason": "VARCHAR",
    "stamp": "VARCHAR",
}
# What a scan or a log gives. `spelling` becomes `normalised` when it is stored.
FOUND_COLUMNS = ABOUT_FILE | {
    "data_class": "VARCHAR",
    "value": "VARCHAR",
    "position": "VARCHAR",
    "line": "INTEGER",
    "block": "INTEGER",
    "is_row": "BOOLEAN",
    "landed_file": "VARCHAR",
    "finding": "INTEGER",
    "spelling": "VARCHAR",
}
SUBJECT_COLUMNS = (
    dict.fromkeys(["record_key", "file", "data_class", "value", "basis"], "VARCHAR") | ABOUT_FILE
)


def normalised(kind: str, value: str) -> str:
    """SQL for the form in which a finding and a customer's value are compared. A name comes spelled."""
    # A phone's last nine digits are the same with and without its country code.
    return f"""nullif(case {kind}
        when 'name' then {value}
        when 'email' then lower(trim({value}))
        when 'phone' then right(regexp_replace({value}, '[^0-9]', '', 'g'), 9)
        else upper(regexp_replace({value}, '[^\\pL\\pN]', '', 'g')) end, '')"""


def store(draft: Draft, files: str, found: str) -> None:
    """Replace what is known of `files`. Every finding, scanned or taken from a log, is stored here."""
    findings = f"""
        select found.* exclude (spelling), {normalised("compared_with", "spelling")} as normalised
        from ({found}) as found left join config.data_classes using (data_class)"""
    findings = unless_erased(draft, findings, "normalised", Mark.finding)
    # Findings first: if the run stops in between, the files still count as not scanned.
    _replace(draft, FINDINGS, ["landed_file", "finding"], findings, files)
    _replace(draft, FILES, ["file"], files, files)


def _replace(draft: Draft, name: str, key: list[str], rows: str, files: str) -> None:
    """What an earlier run of this date stored stays, since its file may have left landing."""
    file, replaced = key[0], f"select file from ({files})"
    if name in draft.tables and draft.today(name):
        earlier = f"select {file} from ({draft.changed(name)}) except {replaced}"
        rows = f"({rows}) union all by name (from {name} where {file} in ({earlier}))"
        replaced = f"{replaced} union ({earlier})"
    draft.write_history(name, rows, key, scope=f"{file} in ({replaced})")
