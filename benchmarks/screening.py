"""The screening engine on a generated bank, against the real OFAC and UN lists and a real and a generated leak."""

import json
import sys
import tempfile
import time
from collections import defaultdict
from datetime import date
from pathlib import Path
from random import Random
from statistics import median

import duckdb
import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks.datasets import DATA
from benchmarks.measure import measure, print_markdown
from benchmarks.names import shipped_lexicon
from benchmarks.perturb import PERTURBATIONS
from fincrime_graph.ingest.lists.files import read_list
from fincrime_graph.screening.engine import PreparedList, screen
from fincrime_graph.screening.parties import CUSTOMER_KIND
from fincrime_graph.screening.records import SCHEMA
from fincrime_graph.synthetic import Bank

_LISTS = {
    "ofac": {
        "ofac_sdn": DATA / "ofac/sdn.csv.gz",
        "ofac_alt": DATA / "ofac/alt.csv",
        "ofac_add": DATA / "ofac/add.csv",
        "ofac_comments": DATA / "ofac/sdn_comments.csv",
    },
    "un": {"un_xml": DATA / "un/UN_consolidated.xml.gz"},
}


def sanctions() -> pa.Table:
    return pa.concat_tables(read_list(source, files) for source, files in _LISTS.items())


def land_sanctions(landing: Path, day: date) -> None:
    """The real lists, where they are at hand."""
    files = {
        f"{source}/{day}/{path.name.removeprefix('UN_')}": path
        for source in _LISTS
        for path in _LISTS[source].values()
    }
    files[f"opensanctions/{day}/targets.simple.csv.gz"] = DATA / "opensanctions/targets.simple.csv.gz"
    for name, path in files.items():
        if path.exists():
            (landing / name).parent.mkdir(parents=True, exist_ok=True)
            (landing / name).write_bytes(path.read_bytes())


def generate(folder: Path, customers: int) -> None:
    # The costs were tuned on seed 2.
    bank = Bank(customers, seed=5, transactions=0, external_entities=2 * customers)
    bank.land(folder, 0, ".parquet", ["customers", "icij"])
    con = duckdb.connect()
    con.execute("set enable_progress_bar = false")
    con.sql(f"""
        select
            'bank:' || customer_id as record_key,
            {CUSTOMER_KIND} as kind,
            [coalesce(full_name, concat_ws(' ', given_name, family_name))] as names,
            null::varchar[] as weak_names,
            [{{'first': try_cast(date_of_birth as date), 'last': try_cast(date_of_birth as date)}}] as birth_dates,
            [national_id] as identifiers,
            [country, nationality] as countries,
            [concat_ws(', ', address, city, postcode)] as addresses
        from '{folder}/bank/*/customers.parquet'""").write_parquet(str(folder / "subjects.parquet"))
    generated = f"read_parquet('{folder}/icij/*/nodes-[eoi]*', union_by_name = true, filename = true)"
    real = f"read_csv('{DATA}/icij/2025/*', union_by_name = true, filename = true, all_varchar = true)"
    for name, nodes in {"leak": generated, "icij": real}.items():
        con.sql(f"""
        select
            'icij:' || node_id as record_key,
            if(filename like '%entities%', 'organisation', null) as kind,
            [name] as names,
            null::varchar[] as weak_names,
            null::struct(first date, last date)[] as birth_dates,
            null::varchar[] as identifiers,
            string_split(countries, ';') as countries,
            [address] as addresses
        from {nodes}""").write_parquet(str(folder / f"{name}.parquet"))
    parquet.write_table(bank.icij_links(), folder / "planted.parquet")
    parquet.write_table(sanctions(), folder / "sanctions.parquet")


def screen_folder(folder: Path) -> None:
    """The part that is timed. Prints each list's seconds, and leaves its hits in the folder."""
    lexicon, subjects, seconds = shipped_lexicon(), parquet.read_table(folder / "subjects.parquet"), {}
    for name in ("sanctions", "icij", "leak"):
        started = time.perf_counter()
        hits = screen(
            subjects, parquet.read_table(folder / f"{name}.parquet"), lexicon, strict=name != "sanctions"
        )
        parquet.write_table(hits, folder / f"{name}_hits.parquet")
        seconds[name] = time.perf_counter() - started
    print(json.dumps(seconds))


def planted_found(folder: Path) -> float:
    """Of the leak's entries that carry a customer's name, the share that hit that customer."""

    def rows(file: str) -> str:
        return f"read_parquet('{folder}/{file}.parquet', file_row_number = true)"

    (share,) = duckdb.sql(f"""
        select avg((hits.score is not null)::integer)
        from {rows("planted")} as planted
        join {rows("subjects")} as subjects using (record_key)
        join {rows("leak")} as leak on planted.external_key = leak.record_key
        left join {rows("leak_hits")} as hits
            on hits.subject = subjects.file_row_number and hits.entry = leak.file_row_number
    """).fetchall()[0]
    return float(share)


def perturbed(entries: pa.Table, rows: range) -> pa.Table:
    """Each entry's main name in each altered form, with its `entry`, its `change` and its first birth date."""
    dice, subjects = Random(0), []
    for row, entry in zip(rows, entries.take(list(rows)).to_pylist(), strict=True):
        for change, alter in PERTURBATIONS.items():
            if name := alter(entry["name"].lower(), entry["kind"] == "person", dice):
                known = {"kind": entry["kind"], "names": [name], "birth_dates": entry["birth_dates"][:1]}
                subjects.append(known | {"entry": row, "change": change})
    return pa.Table.from_pylist(
        subjects, pa.schema([*SCHEMA, ("entry", pa.int64()), ("change", pa.string())])
    )


def found(listed: PreparedList, subjects: pa.Table) -> np.typing.NDArray[np.bool_]:
    hits = listed.screen(subjects)
    rows = hits["subject"].to_numpy()
    own = hits["entry"].to_numpy() == subjects["entry"].to_numpy()[rows]
    return np.bincount(rows[own], minlength=subjects.num_rows) > 0


def with_all(subjects: pa.Table, column: str, value: list[str]) -> pa.Table:
    values = pa.repeat(pa.scalar(value, SCHEMA.field(column).type), subjects.num_rows)
    return subjects.drop_columns(column).append_column(column, values)


def recall() -> None:
    entries = sanctions()
    listed = PreparedList(entries, shipped_lexicon())
    # The costs were tuned on the even rows.
    subjects = perturbed(entries, range(1, entries.num_rows, 2))
    changes = subjects["change"].to_numpy()
    rows: dict[str, dict[str, object]] = defaultdict(dict)
    bare = with_all(subjects, "birth_dates", [])
    abroad = with_all(bare, "countries", ["Iceland"])
    for known, table in {
        "name alone": bare,
        "in another country": abroad,
        "with the listed birth": subjects,
    }.items():
        hit = found(listed, table)
        for change in [*PERTURBATIONS, "all"]:
            chosen = hit if change == "all" else hit[changes == change]
            rows[change] |= {"change": change, "names": f"{len(chosen):,}", known: f"{chosen.mean():.1%}"}
    print_markdown(list(rows.values()))

    seconds = []
    for row in range(0, subjects.num_rows, 50):
        started = time.perf_counter()
        listed.screen(subjects.slice(row, 1))
        seconds.append(time.perf_counter() - started)
    print_markdown(
        [
            {
                "one name, median ms": f"{median(seconds) * 1e3:.1f}",
                "99th percentile": f"{np.quantile(seconds, 0.99) * 1e3:.1f}",
            }
        ]
    )


def run(customers: int = 1_000_000) -> None:
    if not DATA.is_dir():
        print("Skipped: the public data sets are not in ../shared/data.")
        return
    recall()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        generate(folder, customers)
        cost = measure([sys.executable, "-m", "benchmarks.screening", folder])
        rows = []
        for listed, seconds in json.loads(cost.output).items():
            hits = parquet.read_table(folder / f"{listed}_hits.parquet")
            rows.append(
                {
                    "customers": f"{customers:,}",
                    "list": listed,
                    "entries": f"{parquet.read_metadata(folder / f'{listed}.parquet').num_rows:,}",
                    "seconds": f"{seconds:.1f}",
                    "hits": f"{hits.num_rows:,}",
                    "customers hit": f"{len(hits['subject'].unique()) / customers:.3%}",
                }
            )
        rows[-1]["planted found"] = f"{planted_found(folder):.1%}"
        whole = {
            "seconds": f"{cost.seconds:.1f}",
            "CPU seconds": f"{cost.cpu_seconds:.1f}",
            "peak GB": f"{cost.peak_gb:.2f}",
        }
        print_markdown([*rows, {"list": "whole process"} | whole])


if __name__ == "__main__":
    screen_folder(Path(sys.argv[1]))
