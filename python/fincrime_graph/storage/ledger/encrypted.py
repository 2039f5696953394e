"""A row as an encrypted ledger stores it. The chain is over the plain row, so it outlasts a change of key."""

import json

from fincrime_graph.storage.encryption.keyring import Keyring
from fincrime_graph.storage.encryption.keys import Key
from fincrime_graph.storage.ledger.chain import Row

_KIND = "encrypted with key "


def key_id(kind: str) -> str:
    """The key that a stored row names in place of its kind."""
    return kind.removeprefix(_KIND) if kind.startswith(_KIND) else ""


def encrypt(row: Row, key: Key) -> Row:
    """Even the hashes are hidden, since a guess at a body could be checked against them."""
    if not key:
        return row
    head = json.dumps([row.kind, row.recorded_at, row.tags.hex(), row.text_hash, row.hash]).encode()
    body = key.encrypt(head + b"\n" + row.body, f"entry {row.sequence}")
    # The text is apart, so that it can be erased alone.
    text = row.salted_text and key.encrypt(row.salted_text, f"text {row.sequence}")
    return Row(row.sequence, _KIND + key.id, "", body, b"", text, "", "")


def decrypt(stored: Row, keys: Keyring) -> Row:
    if not (key := keys.named(key_id(stored.kind))):
        return stored
    head, _, body = key.decrypt(stored.body, f"entry {stored.sequence}").partition(b"\n")
    kind, recorded_at, tags, text_hash, link = json.loads(head)
    text = stored.salted_text and key.decrypt(stored.salted_text, f"text {stored.sequence}")
    return Row(stored.sequence, kind, recorded_at, body, bytes.fromhex(tags), text, text_hash, link)
