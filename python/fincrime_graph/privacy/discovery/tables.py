"""The tables of findings and of files."""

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
