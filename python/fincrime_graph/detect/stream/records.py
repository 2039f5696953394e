"""One message as a record of raw fields: the fast twin of schemas/transaction.v1.json."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal

import msgspec

SCHEMA_FILE = Path(__file__).parent / "schemas" / "transaction.v1.json"
MAX_BYTES = 65_536
MAX_DEPTH = 32

Text = str | int | float | None


class BadMessage(Exception):
    """Its text is the dead letter's reason, and quotes nothing of the message."""


class Record(msgspec.Struct, gc=False):
    ts: Text = None
    account_id: Text = None
    transaction_id: Text = None
    # Untyped, so that a number keeps its digits: a float holds 15 of an amount's 18.
    amount: Any = None
    lat: str | float | None = None
    lon: str | float | None = None
    currency: Text = None
    channel: Text = None
    counterparty_account_id: Text = None
    counterparty_name: Text = None
    counterparty_address: Text = None
    counterparty_country: Text = None
    counterparty_institution_id: Text = None
    schema_version: Literal[1, "1"] | None = None


parse = msgspec.json.Decoder(Record, float_hook=str).decode
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def read_json(value: bytes) -> Record:
    """What `parse` gives, for any bytes: it checks the limits first, and says what is wrong."""
    value = value.removeprefix(BOM_UTF8)
    try:
        text = value.decode()
    except UnicodeDecodeError:
        raise BadMessage("the message is not UTF-8") from None
    if value.count(b"{") + value.count(b"[") > MAX_DEPTH and _depth(value) > MAX_DEPTH:
        raise BadMessage(f"the message is nested more than {MAX_DEPTH} deep")
    try:
        return parse(value)
    except msgspec.ValidationError as error:
        raise _mistyped(error) from None
    except msgspec.DecodeError as error:
        if "trailing characters" in str(error):
            raise BadMessage("the message has more after its first JSON object") from None
    return read_json(_without_nan(text))


def from_mapping(fields: Mapping[str, object]) -> Record:
    try:
        return msgspec.convert(fields, Record)
    except msgspec.ValidationError as error:
        raise _mistyped(error) from None


def _without_nan(text: str) -> bytes:
    """Python's json module writes a data frame's missing number as NaN, which JSON does not have."""
    if (mended := re.sub(r'("(?:[^"\\]++|\\.)*+"?)|NaN', lambda found: found[1] or "null", text)) == text:
        raise BadMessage("the message is not JSON")
    return mended.encode()


def _depth(value: bytes) -> int:
    brackets = _STRING.sub(b"", value).translate(None, _NOT_BRACKETS)
    return max(accumulate(1 if bracket in b"[{" else -1 for bracket in brackets), default=0)


def _mistyped(error: msgspec.ValidationError) -> BadMessage:
    """The library's own text may quote the value. Only the field's name is taken from it."""
    name = str(error).rpartition(" - at `$.")[2].removesuffix("`")
    if name == "schema_version":
        return BadMessage("schema_version is not 1")
    if name in Record.__struct_fields__:
        return BadMessage(f"{name} has the wrong type")
    return BadMessage("the message is not an object")
