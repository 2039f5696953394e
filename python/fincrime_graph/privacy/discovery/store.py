"""The one way into the tables of findings and of files."""

from fincrime_graph.privacy.discovery.tables import FILES, FINDINGS, normalised
from fincrime_graph.privacy.rights.entries import Mark
from fincrime_graph.privacy.rights.withholding import unless_erased
from fincrime_graph.storage.warehouse.draft import Draft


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
