"""What a run records about each list that it screened against."""

from collections.abc import Iterator

from fincrime_graph.sql import literal
from fincrime_graph.storage.warehouse.draft import Draft

# For each list, the files that its entries now come from: each part's last full file, and those after it.
_VERSIONS = """
    with loaded as (
        select
            *,
            max((business_date, folder_date)) filter (load_type = 'full')
                over (partition by source, input_table, part) as base
        from landing.files
        where status = 'loaded' and input_table in ('list_entries', 'list_details', 'external_entities')
    ), in_force as (
        select source, file, folder_date, arg_max(sha256, business_date) as sha256
        from loaded
        where base is null or (business_date >= base[1] and folder_date >= base[2])
        group by all
    )
    select
        source as list,
        sha256(string_agg(sha256, '' order by sha256)) as list_version,
        max(folder_date) as list_date,
        list({'file': file, 'sha256': sha256} order by file) as files
    from in_force
    group by source"""


def run_record(draft: Draft, lists: str) -> str:
    """A query for this date's rows of `audit.screening_runs`."""
    return f"""
        select
            {literal(draft.business_date)} as business_date,
            list, category, list_version, list_date, files, rules, threshold,
            (select count(*) from screening.entries as own where own.list = lists.list) as entries,
            (select count(*) from screening.subjects) as subjects,
            (select count(*) from ({changed(draft, "entries")}) as own where own.list = lists.list)
                as changed_entries,
            (select count(*) from ({changed(draft, "subjects")})) as changed_subjects
        from {lists} as lists join ({_VERSIONS}) using (list)"""


def changed(draft: Draft, table: str) -> str:
    """A query for the subjects or entries that are new or different on this date."""
    versions = draft.versions(f"screening.{table}")
    return f"from ({versions}) where _date = {literal(draft.business_date)} and _change <> 'delete'"


def incomplete_editions(draft: Draft) -> Iterator[str]:
    """OFAC's main file looks whole without its aliases and addresses."""
    behind = """
        select main.file, wanted.pattern
        from landing.files as main
        join config.source_files as own on (own.source, own.extract) = (main.source, main.extract)
        join config.source_files as wanted on wanted.source = main.source
        where main.business_date = ? and main.status = 'loaded'
            and own.format = 'ofac_sdn' and wanted.format in ('ofac_alt', 'ofac_add')
            and not exists (
                from landing.files as other
                where (other.source, other.extract) = (wanted.source, wanted.extract)
                    and other.folder_date >= main.folder_date
            )
        order by all"""
    for file, pattern in draft.con.execute(behind, [draft.business_date]).fetchall():
        yield f"{file} came without {pattern}.csv, so its aliases or addresses may be missing. Land that too."
