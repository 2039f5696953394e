"""Reads Avro with the schema that it was written with, and takes the fields by name."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any
from uuid import UUID

import fastavro
import numpy as np

from fincrime_graph.detect.stream.records import MAX_DEPTH, BadMessage, Record, from_mapping


class AvroReader:
    """`references` are the schemas that `schema` names, each after those that it names itself."""

    def __init__(self, schema: Any, references: Sequence[Any]) -> None:
        self._named: dict[str, Any] = {}
        self._empty: dict[str, bool] = {}
        for reference in references:
            fastavro.parse_schema(reference, self._named)
        self._schema: Any = fastavro.parse_schema(schema, self._named)
        self._is_empty(self._schema, 0)
        fields = self._schema.get("fields", []) if isinstance(self._schema, dict) else []
        self._singles = [field["name"] for field in fields if _is_single(field["type"])]

    def __call__(self, payload: bytes) -> Record:
        source = BytesIO(payload)
        try:
            datum = fastavro.schemaless_reader(source, self._schema, None)
        except Exception:
            # Damaged bytes raise whatever the step that meets them does: EOFError, IndexError, OverflowError.
            raise BadMessage("the message does not fit its Avro schema") from None
        if source.read(1):
            raise BadMessage("the message has more after its first Avro record")
        if not isinstance(datum, dict):
            raise BadMessage("the message is not an object")
        for name in self._singles:
            if type(datum[name]) is float:
                # As a double, the 32 bits of 12.3 are 12.300000190734863.
                datum[name] = float(str(np.float32(datum[name])))
        for name, value in datum.items():
            if type(value) is not str and value is not None:
                datum[name] = _as_json(value)
        return from_mapping(datum)

    def _is_empty(self, schema: Any, depth: int) -> bool:
        """Whether a value takes no bytes. Refuses a schema under which a few can exhaust stack or memory."""
        if depth > MAX_DEPTH:
            raise BadMessage(f"the message's Avro schema is recursive, or nested more than {MAX_DEPTH} deep")
        if isinstance(schema, str):
            if schema in self._named and schema not in self._empty:
                self._empty[schema] = self._is_empty(self._named[schema], depth)
            return self._empty.get(schema, schema == "null")
        if isinstance(schema, list):
            for branch in schema:
                self._is_empty(branch, depth)
            return False
        inner = [schema[part] for part in ("items", "values") if part in schema]
        inner += [field["type"] for field in schema.get("fields", [])]
        parts = [self._is_empty(part, depth + 1) for part in inner]
        if schema["type"] == "array" and all(parts):
            raise BadMessage("the message's Avro schema has an array of empty values")
        return all(parts) if schema["type"] in ("record", "null") else schema.get("size") == 0


def _is_single(kind: Any) -> bool:
    branches = kind if isinstance(kind, list) else [kind]
    names = [branch["type"] if isinstance(branch, dict) else branch for branch in branches]
    return "float" in names and "double" not in names


def _as_json(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, UUID):
        return str(value)
    return None if value != value else value
