"""The labelled sets as a bank's `customers` table, all text, with `party_id` (the truth) and `held_out`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import csv

from fincrime_graph.sql import literal
from fincrime_graph.synthetic import Bank

DATA = Path(__file__).parents[2] / "shared" / "data"

# A source's column that has no counterpart in `customers` is left out, for both sides alike.
_SOURCES = {
    "fake_1000": """
        select unique_id as id, cluster as party_id, 'person' as customer_type,
            first_name as given_name, surname as family_name, dob as date_of_birth, city, email
        from text('fake_1000/fake_1000.csv')""",
    "febrl3": r"""
        select rec_id as id, split_part(rec_id, '-', 2) as party_id, 'person' as customer_type,
            given_name, surname as family_name,
            regexp_replace(date_of_birth, '^(\d{4})(\d\d)(\d\d)$', '\1-\2-\3') as date_of_birth,
            soc_sec_id as national_id,
            concat_ws(', ', nullif(concat_ws(' ', street_number, address_1), ''), address_2) as address,
            suburb as city, postcode
        from text('febrl3/dataset3.csv')""",
    "historical_50k": """
        select unique_id as id, cluster as party_id, 'person' as customer_type,
            full_name, first_name as given_name, surname as family_name, dob as date_of_birth, gender,
            birth_place as city, postcode_fake as postcode, occupation
        from read_parquet(data('historical_50k/historical_50k.parquet'))""",
    # One of its lists has dates in the email column.
    "chicago_ece": """
        select "Id" as id, "True Id" as party_id, 'organisation' as customer_type,
            "Site name" as full_name, "Phone" as phone, "Address" as address, "Zip" as postcode,
            if(contains("Email Address", '@'), "Email Address", null) as email
        from text('chicago_ece/csv_example_input_with_true_ids.csv')""",
    "patstat_nl": """
        select person_id as id, leuven_id as party_id, 'organisation' as customer_type, name as full_name
        from text('patstat_nl/patstat_input.csv.gz')
        inner join text('patstat_nl/patstat_reference.csv') using (person_id)""",
}
NAMES = tuple(_SOURCES)
_HELD_OUT = "md5(party_id) >= '8'"


def load(name: str) -> pa.Table:
    """A public set. Its ids and row order give the truth away, so both are replaced."""
    with duckdb.connect() as con:
        con.execute(f"create macro data(file) as {literal(DATA)} || '/' || file")
        con.execute(
            """create macro text(file) as table
            select nullif(trim(columns(*)), '') from read_csv(data(file), all_varchar = true, header = true)"""
        )
        return con.sql(
            f"""select
                printf('C%06d', row_number() over (order by md5(id))) as customer_id,
                nullif(trim(columns(* exclude (id))), ''),
                {_HELD_OUT} as held_out
            from ({_SOURCES[name]})
            order by customer_id"""
        ).to_arrow_table()


def generated(customers: int, seed: int) -> pa.Table:
    """The generator's customers on day 0."""
    bank = Bank(customers, seed)
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as con:
        day = bank.land(Path(folder), 0, ".parquet", ["customers"])
        con.register("truth", bank.truth())
        return con.sql(
            f"""with labelled as (
                select customers.*, truth.party_id
                from {literal(Path(folder, "bank", str(day), "customers.parquet"))} as customers
                inner join truth on truth.record_key = 'bank:' || customers.customer_id
            )
            select *, {_HELD_OUT} as held_out
            from (select columns(*)::varchar from labelled)
            order by customer_id"""
        ).to_arrow_table()


def labelled(name: str, seed: int) -> pa.Table:
    """A public set, or `generated` at 100,000 customers."""
    return load(name) if name in NAMES else generated(100_000, seed)


def available(names: Sequence[str]) -> list[str]:
    absent = [name for name in names if name in NAMES and not (DATA / name).is_dir()]
    if absent:
        print(f"Skipping {', '.join(absent)}: the public data sets are not in ../shared/data.\n")
    return [name for name in names if name not in absent]


def write_customers(records: pa.Table, path: Path) -> None:
    """Write the CSV file that a matcher is given: the set without its truth."""
    path.parent.mkdir(parents=True, exist_ok=True)
    csv.write_csv(records.drop_columns(["party_id", "held_out"]), path)
