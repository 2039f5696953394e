"""A model behind HTTP."""

import os
import random
import socket
import threading
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fincrime_graph.detect.fraud.features import FEATURES, Matrix
from fincrime_graph.errors import Refusal

TOKEN = "FCG_STREAM_MODEL_TOKEN"
REQUEST_ROWS = 1_000
MAX_ANSWER_BYTES = 1_000_000
FIRST_PAUSE = 0.1
_SENT = ("transaction_id", "account_id", "ts", "amount", "currency", "channel", "lat", "lon")


class Down(Exception):
    """The text quotes nothing of the request, the answer or the address."""

    def __init__(self, cause: str, may_pass: bool = True) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


class _Answer(msgspec.Struct):
    scores: list[Annotated[float, msgspec.Meta(ge=0, le=1)]]
    model: Annotated[str, msgspec.Meta(pattern=r"\A[\w .:@/+-]{1,100}\Z")]


class Remote:
    """The standard library's client follows no redirect and uses no proxy."""

    def __init__(self, url: str, timeout: float, retries: int) -> None:
        self._timeout, self._retries = timeout, retries
        try:
            parts = urlsplit(url)
            if not parts.hostname or parts.username or not url.isascii():
                raise ValueError
            kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
            self._connection = kind(parts.hostname, parts.port or kind.default_port, timeout=timeout)
        except (ValueError, HTTPException):
            raise Refusal(
                f"The model's URL needs a host and no user name. Give a secret in {TOKEN}."
            ) from None
        self._path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        self._headers = {"Content-Type": "application/json"}
        if token := os.environ.get(TOKEN, "").strip():
            if not (token.isascii() and token.isprintable()):
                raise Refusal(f"{TOKEN} has characters that a header cannot hold. Give the token alone.")
            if parts.scheme != "https" and parts.hostname not in ("localhost", "127.0.0.1", "::1"):
                raise Refusal(f"{TOKEN} would cross the network unencrypted. Give the model an https URL.")
            self._headers["Authorization"] = f"Bearer {token}"

    def predict(self, events: pa.Table, features: Matrix, may_retry: bool) -> tuple[NDArray[np.float64], str]:
        """The scores of at most REQUEST_ROWS events, and the version that the service names."""
        body, retries = _request(events, features), self._retries * may_retry
        attempt = 0
        while True:
            try:
                return _checked(self._post(body), len(events))
            except Down as failure:
                self._connection.close()
                if attempt == retries or not failure.may_pass:
                    raise
            time.sleep(min(FIRST_PAUSE * 2**attempt, 2) * random.uniform(0.5, 1))
            attempt += 1

    def _post(self, body: bytes) -> bytes:
        is_reused = self._connection.sock is not None
        try:
            try:
                return self._exchange(body)
            except ConnectionError:
                # Servers close a connection that has been idle, which is no failure.
                if not is_reused:
                    raise
                self._connection.close()
                return self._exchange(body)
        except (OSError, HTTPException) as error:
            raise Down(type(error).__name__) from None

    def _exchange(self, body: bytes) -> bytes:
        deadline = time.monotonic() + self._timeout
        if self._connection.sock is None:
            self._connection.connect()
        # A socket's own timeout starts again with every byte that trickles in.
        alarm = threading.Timer(deadline - time.monotonic(), _cut, [self._connection.sock])
        alarm.start()
        try:
            self._connection.request("POST", self._path, body, self._headers)
            with self._connection.getresponse() as response:
                if response.status != 200:
                    raise Down(
                        f"status {response.status}", response.status in (408, 429) or response.status >= 500
                    )
                if len(answer := response.read(MAX_ANSWER_BYTES + 1)) > MAX_ANSWER_BYTES:
                    raise Down("too large an answer", may_pass=False)
                return answer
        finally:
            alarm.cancel()
            if time.monotonic() >= deadline:
                raise TimeoutError


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _request(events: pa.Table, features: Matrix) -> bytes:
    columns: dict[str, Any] = {name: events[name] for name in _SENT}
    columns["ts"] = pc.binary_join_element_wise(
        pc.replace_substring(events["ts"].cast(pa.string()), " ", "T"), "Z", ""
    )
    columns["amount"] = events["amount"].cast(pa.string()).cast(pa.float64())
    rows = zip(*(column.to_pylist() for column in columns.values()), features.tolist(), strict=True)
    transactions = [dict(zip((*_SENT, "features"), row, strict=True)) for row in rows]
    return msgspec.json.encode({"feature_names": FEATURES, "transactions": transactions})


def _checked(content: bytes, count: int) -> tuple[NDArray[np.float64], str]:
    try:
        answer = msgspec.json.decode(content, type=_Answer)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise Down("an answer without a model's version and scores from 0 to 1") from None
    if len(answer.scores) != count:
        raise Down(f"{len(answer.scores):,} scores for {count:,} transactions")
    return np.array(answer.scores), answer.model
