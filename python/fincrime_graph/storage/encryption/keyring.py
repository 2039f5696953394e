"""Which keys a process holds for a warehouse.

`encryption.json` names the warehouse's key. Until a change of key is finished it also holds the former key,
encrypted with the new one. Nothing is ever encrypted the other way round, so the former key gains nothing.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from fincrime_graph.errors import Refusal
from fincrime_graph.storage.encryption.keys import NO_KEY, VARIABLE, Altered, Key

STATE = "encryption.json"
_STORED = ("published/*.json", "runs/*.json", "draft.json", "ledger/*", "stream/*", "data/*/*")
_HEADER = b"encrypted with key "


@dataclass(frozen=True)
class State:
    key_id: str = ""
    # While a change is unfinished. The id is empty if there was no key before.
    former_id: str | None = None
    former_key: str = ""

    @classmethod
    def read(cls, root: Path) -> "State":
        try:
            return cls(**json.loads((root / STATE).read_bytes()))
        except (FileNotFoundError, NotADirectoryError):
            return cls()
        except (ValueError, TypeError):
            raise _damaged(root / STATE) from None

    @classmethod
    def changing(cls, former: Key, key: Key) -> "State":
        return cls(key.id, former.id, key.encrypt(former.secret, STATE).hex())

    def to_json(self) -> bytes:
        return json.dumps(vars(self)).encode()

    def check_finished(self, root: Path) -> None:
        if self.former_id is not None:
            command = "rotate" if self.former_id else "encrypt"
            raise Refusal(f"fcg key {command} has not finished on {root}. Let it end, or run it again.")


@dataclass(frozen=True)
class Keyring:
    root: Path
    key_id: str
    held: tuple[Key, ...]

    @classmethod
    def open(cls, root: Path, given: Key) -> "Keyring":
        state = State.read(root)
        if given.id == state.key_id and state.former_id is not None:
            try:
                former = Key(given.decrypt(bytes.fromhex(state.former_key), STATE))
            except (Altered, ValueError):
                raise _damaged(root / STATE) from None
            return cls(root, state.key_id, (given, former))
        if given.id in (state.key_id, state.former_id):
            return cls(root, state.key_id, (given,))
        if state.key_id:
            raise _lacking(root, state.key_id, given)
        if any(any(root.glob(pattern)) for pattern in _STORED):
            # A first writer names the key and then stores, and may have done both meanwhile.
            if State.read(root) != state:
                return cls.open(root, given)
            raise Refusal(
                f"{VARIABLE} is set, but {root} is not encrypted. Nothing was changed. "
                f"Run fcg key encrypt, or unset {VARIABLE}."
            )
        return cls(root, given.id, (given,))

    @property
    def current(self) -> Key:
        return self.named(self.key_id)

    def named(self, key_id: str) -> Key:
        for key in self.held:
            if key.id == key_id:
                return key
        if not key_id:
            raise Refusal(
                f"{self.root} is encrypted, but holds a part that is not. Restore it from a backup."
            )
        raise _lacking(self.root, key_id, self.held[0])

    def encode(self, path: Path, text: str) -> bytes:
        """What a file holds for this text."""
        if not (key := self.current):
            return text.encode()
        return _HEADER + key.id.encode() + b"\n" + key.encrypt(text.encode(), path.name)

    def read(self, path: Path) -> str:
        data = path.read_bytes()
        if not data.startswith(_HEADER):
            self.named(NO_KEY.id)
            return data.decode()
        key_id, _, data = data.removeprefix(_HEADER).partition(b"\n")
        try:
            return self.named(key_id.decode(errors="replace")).decrypt(data, path.name).decode()
        except Altered:
            raise _damaged(path) from None


def _lacking(root: Path, key_id: str, given: Key) -> Refusal:
    found = f"holds another, {given.id}" if given else "is not set"
    return Refusal(
        f"{root} is encrypted with the key whose id is {key_id}, and {VARIABLE} {found}. Set it to that key."
    )


def _damaged(path: Path) -> Refusal:
    return Refusal(f"{path} is damaged, or was changed after it was written. Restore it from a backup.")
