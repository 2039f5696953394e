"""Reads messages in the wire format of a Confluent-compatible schema registry."""

import json
import logging
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from uuid import UUID

import httpx2
import jsonschema_rs
import msgspec
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError
from fastavro.schema import SchemaParseException

from fincrime_graph.detect.stream.avro import AvroReader
from fincrime_graph.detect.stream.records import BadMessage, Record, read_json
from fincrime_graph.errors import Refusal

PREFIX = "FCG_REGISTRY_"
TIMEOUT, LONGEST_PAUSE = 5, 10
# How long a schema that could not be had stays unknown, in seconds.
RETRY_UNKNOWN = 30
MOST_SCHEMAS, MOST_REFERENCES = 1_000, 100
# The first byte says what follows: a schema's id, or its GUID.
_PREFIX_BYTES = {0: 5, 1: 17}
_NO_SCHEMA = "an answer that is no schema"
_NOT_FOUND = (40401, 40402, 40403)

Reader = Callable[[bytes], Record]
log = logging.getLogger(__name__)


class Registry:
    def __init__(self, url: str, pause: Callable[[float], object]) -> None:
        # FCG_REGISTRY_BASIC_AUTH_USER_INFO is the client's basic.auth.user.info, and so on.
        settings = {
            name.removeprefix(PREFIX).lower().replace("_", "."): value
            for name, value in os.environ.items()
            if name.startswith(PREFIX) and value
        }
        try:
            self._client = SchemaRegistryClient(settings | {"url": url, "timeout": TIMEOUT, "max.retries": 0})
        except (ValueError, TypeError, OSError) as error:
            problem = "its URL must start with http or https" if "url" in str(error) else error
            raise Refusal(
                f"The schema registry's settings are wrong: {problem}. See `fcg docs kafka`."
            ) from None
        self._pause = pause
        self._readers: dict[bytes, Reader] = {}
        self._unusable: dict[bytes, tuple[float, str]] = {}

    def read(self, value: bytes) -> Record:
        size = _PREFIX_BYTES[value[0]]
        if len(value) < size:
            raise BadMessage("the message ends within its schema's id")
        prefix = value[:size]
        return (self._readers.get(prefix) or self._load(prefix))(value[size:])

    def _load(self, prefix: bytes) -> Reader:
        until, reason = self._unusable.get(prefix, (0, ""))
        if time.monotonic() < until:
            raise BadMessage(reason)
        for known in (self._readers, self._unusable):
            if len(known) >= MOST_SCHEMAS:
                del known[next(iter(known))]
        try:
            self._readers[prefix] = self._reader(prefix)
        except BadMessage as fault:
            self._unusable[prefix] = time.monotonic() + RETRY_UNKNOWN, str(fault)
            raise
        return self._readers[prefix]

    def _reader(self, prefix: bytes) -> Reader:
        if prefix[0]:
            schema = self._ask(partial(self._client.get_schema_by_guid, str(UUID(bytes=prefix[1:]))))
        else:
            schema = self._ask(partial(self._client.get_schema, int.from_bytes(prefix[1:], signed=True)))
        if schema.schema_type not in (None, "AVRO", "JSON"):
            raise BadMessage("the message's schema is neither Avro nor JSON Schema")
        try:
            references = self._references(schema, {}, set())
            if schema.schema_type == "JSON":
                return _json_reader(json.loads(schema.schema_str or ""), references)
            return AvroReader(json.loads(schema.schema_str or ""), list(references.values()))
        except (
            ValueError,
            KeyError,
            TypeError,
            RecursionError,
            SchemaParseException,
            jsonschema_rs.ReferencingError,
        ):
            raise BadMessage("the message's schema cannot be read") from None

    def _references(self, schema: Schema, found: dict[str, Any], seen: set[str]) -> dict[str, Any]:
        for reference in schema.references or []:
            if (name := str(reference.name)) in seen:
                continue
            seen.add(name)
            if len(seen) > MOST_REFERENCES:
                raise BadMessage(f"the message's schema refers to more than {MOST_REFERENCES} others")
            other = self._ask(partial(self._referenced, reference))
            self._references(other, found, seen)
            found[name] = json.loads(other.schema_str or "")
        return found

    def _referenced(self, reference: SchemaReference) -> Schema:
        # Messages outlive the soft deletion of their schemas.
        return self._client.get_version(str(reference.subject), reference.version or 0, deleted=True).schema

    def _ask(self, question: Callable[[], Schema]) -> Schema:
        """Only the registry's own "not found" is the message's fault."""
        seconds = 0.25
        while True:
            try:
                if (schema := question()).schema_str:
                    return schema
                self._client.clear_caches()  # type: ignore[no-untyped-call]
                cause = _NO_SCHEMA
            except SchemaRegistryError as error:
                status = error.http_status_code
                if status == 404 and error.error_code in _NOT_FOUND:
                    raise BadMessage("the message's schema is not in the registry") from None
                if status < 500 and status not in (408, 429):
                    raise Refusal(
                        f"The schema registry answered with status {status}. No message was passed over. "
                        f"Check its URL, and the credentials in {PREFIX}BASIC_AUTH_USER_INFO."
                    ) from None
                cause = f"status {status}"
            except (httpx2.HTTPError, OAuthTokenError) as error:
                cause = type(error).__name__
            except (ValueError, TypeError, AttributeError):
                cause = _NO_SCHEMA
            log.warning("The schema registry is down (%s). Trying again in %g s.", cause, seconds)
            self._pause(seconds)
            seconds = min(2 * seconds, LONGEST_PAUSE)


def _json_reader(schema: Any, references: dict[str, Any]) -> Reader:
    def retrieve(uri: str) -> Any:
        """From the registry's own references: a schema may not send us to another host, or to a file."""
        names = [name for name in references if uri == name or uri.endswith(f"/{name}")]
        return references[max(names, key=len)]

    # Confluent's registry takes a schema that names no draft for draft 7, and this library for the latest.
    names_draft = isinstance(schema, dict) and "$schema" in schema
    validator = jsonschema_rs.validator_for if names_draft else jsonschema_rs.Draft7Validator
    is_valid = validator(schema, retriever=retrieve, validate_formats=False).is_valid

    def read(payload: bytes) -> Record:
        record = read_json(payload)
        try:
            if is_valid(msgspec.json.decode(payload)):
                return record
        except (msgspec.DecodeError, ValueError):
            pass
        raise BadMessage("the message does not fit its JSON Schema")

    return read
