"""Makes DuckDB encrypt what it writes: Parquet files and spill files."""

from base64 import b64encode
from collections.abc import Iterable

from duckdb import DuckDBPyConnection

from fincrime_graph.errors import Refusal
from fincrime_graph.extras import missing_extra
from fincrime_graph.sql import literal
from fincrime_graph.storage.encryption.keys import Key

_PACKAGE = "duckdb-extension-httpfs"
_BINARY = "duckdb_extension_httpfs/extensions/v1.5.5/httpfs.duckdb_extension"
_REMOTE = "HTTPFileSystem,S3FileSystem,HuggingFaceFileSystem"


def protect(con: DuckDBPyConnection) -> None:
    """DuckDB's only safe cipher for writing is the OpenSSL in its httpfs extension."""
    from importlib import metadata

    # The package is a third party's, so none of its code runs: DuckDB checks its own signature on the binary.
    if con.execute("select current_setting('allow_unsigned_extensions')").fetchall()[0][0]:
        raise Refusal("Encryption needs DuckDB's signature check. Remove allow_unsigned_extensions.")
    try:
        binary = metadata.distribution(_PACKAGE).locate_file(_BINARY)
    except metadata.PackageNotFoundError:
        raise missing_extra("Encryption", "encryption") from None
    # DuckDB lets nobody enable a file system again. It crashes on an encrypted file whose metadata it has cached.
    con.execute(f"""
        load {literal(str(binary))};
        set global disabled_filesystems = '{_REMOTE}';
        set global temp_file_encryption = true;
        set global parquet_metadata_cache = false""")


def add_keys(con: DuckDBPyConnection, keys: Iterable[Key]) -> None:
    """Queries name a key by its id. No function or setting gives it back."""
    for key in filter(None, keys):
        con.execute(f"pragma add_parquet_key('{key.id}', '{b64encode(key.derive('parquet')).decode()}')")


def read_option(key_id: str) -> str:
    return f", encryption_config = {{footer_key: {literal(key_id)}}}" if key_id else ""


def copy_option(key_id: str) -> str:
    return f", encryption_config {{footer_key: {literal(key_id)}}}" if key_id else ""
