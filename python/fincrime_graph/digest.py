"""Digests that tell whether something changed."""

import hashlib
import json
from pathlib import Path


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def library_digest() -> str:
    return digest([file_digest(path) for path in sorted(Path(__file__).parent.rglob("*.py"))])
