"""`fcg key`. Keys come from the environment alone, since other users of a machine can see a command line."""

from pathlib import Path

import typer

from fincrime_graph import places
from fincrime_graph.errors import Refusal
from fincrime_graph.storage.encryption.keyring import State
from fincrime_graph.storage.encryption.keys import NO_KEY, VARIABLE, Key

NEW_VARIABLE = "FCG_NEW_KEY"

app = typer.Typer(help="Encrypt the warehouse, and change its key.", no_args_is_help=True)


@app.command()
def new() -> None:
    """Print a new key. Keep it safe: without it, what it encrypts is lost."""
    print(Key.new().text())


@app.command()
def status() -> None:
    """Say whether the warehouse is encrypted. Exits with 0 only when it wholly is, and FCG_KEY opens it."""
    from fincrime_graph.storage.warehouse.folder import Folder

    root = _warehouse()
    state = State.read(root)
    if not state.key_id:
        raise Refusal(f"{root} is not encrypted. To encrypt it, set {VARIABLE} and run fcg key encrypt.")
    state.check_finished(root)
    print(f"{root} is encrypted with the key whose id is {Folder(root).keys().key_id}.")


@app.command()
def encrypt() -> None:
    """Encrypt an existing warehouse with FCG_KEY."""
    key, root = _required(VARIABLE), places.warehouse()
    if State.read(root).key_id not in ("", key.id):
        raise Refusal(
            f"{root} is encrypted with another key than {VARIABLE}. To change it, use fcg key rotate."
        )
    _change(NO_KEY, key)


@app.command()
def rotate() -> None:
    """Encrypt everything anew with FCG_NEW_KEY, in place of FCG_KEY."""
    former, key = _required(VARIABLE), _required(NEW_VARIABLE)
    if former == key and State.read(places.warehouse()).former_id is None:
        raise Refusal(f"{NEW_VARIABLE} is the same as {VARIABLE}. Make another with fcg key new.")
    _change(former, key)
    print(f"Set {VARIABLE} to the new key wherever it is used. Earlier backups still need the old one.")


def _warehouse() -> Path:
    from fincrime_graph.storage.warehouse.reader import check_exists

    root = places.warehouse()
    # An import before the first run makes a ledger and nothing else.
    if not (root / "ledger").is_dir():
        check_exists(root)
    return root


def _required(variable: str) -> Key:
    if not (key := Key.from_environment(variable)):
        raise Refusal(f"{variable} is not set. Set it to a key that fcg key new has made.")
    return key


def _change(former: Key, key: Key) -> None:
    from fincrime_graph.storage.encryption.change import change_key

    root = _warehouse()
    change_key(root, former, key, print)
    print(f"{root} is encrypted with the key whose id is {key.id}.")
