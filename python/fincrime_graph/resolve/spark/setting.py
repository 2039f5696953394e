"""Reads FCG_SPARK, and refuses at once what could not work."""

import os
import re
import socket
from dataclasses import dataclass
from importlib.util import find_spec

from fincrime_graph.errors import Refusal
from fincrime_graph.extras import missing_extra

VARIABLE = "FCG_SPARK"
_CONNECT_PORT, _CONNECT_SECONDS = 15002, 5
_HOST = r"(\[[0-9a-fA-F:]+\]|[\w.-]+)"
_FORMS = re.compile(
    rf"spark://(?P<masters>{_HOST}:\d{{1,5}}(,{_HOST}:\d{{1,5}})*)"
    rf"|sc://(?P<server>{_HOST})(:(?P<port>\d{{1,5}}))?(/.*)?"
    r"|local-cluster\[[1-9]\d*, *[1-9]\d*, *[1-9]\d*\]"
)
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|\[::1\]")


@dataclass(frozen=True, repr=False)
class Setting:
    """A Spark Connect `url` can hold a token, so messages give the `name`."""

    url: str
    addresses: list[str]

    @classmethod
    def from_environment(cls) -> "Setting | None":
        if not (url := os.environ.get(VARIABLE, "").strip()):
            return None
        if not (found := _FORMS.fullmatch(url)):
            raise Refusal(
                f"{VARIABLE} names no cluster. Give spark://HOST:PORT, sc://HOST:PORT or "
                "local-cluster[WORKERS,CORES,MB], or leave it unset."
            )
        if found["server"]:
            return cls(url, [f"{found['server']}:{found['port'] or _CONNECT_PORT}"])
        return cls(url, found["masters"].split(",") if found["masters"] else [])

    @property
    def name(self) -> str:
        return f"Spark at {','.join(self.addresses) or self.url}"

    @property
    def is_connect(self) -> bool:
        return self.url.startswith("sc://")

    @property
    def is_on_this_machine(self) -> bool:
        return all(_LOOPBACK.fullmatch(address.rpartition(":")[0]) for address in self.addresses)

    def check(self) -> None:
        """Left to itself, Spark would try an address for minutes."""
        if not find_spec("pyspark"):
            raise missing_extra(VARIABLE, "spark")
        if self.addresses and not any(map(_answers, self.addresses)):
            raise self.refusal("does not answer", "Start it")

    def refusal(self, what: str, remedy: str) -> Refusal:
        return Refusal(f"{self.name} {what}. {remedy}, or unset {VARIABLE} to match on this machine.")


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except (OSError, OverflowError, UnicodeError):
        return False
    return True
