"""`fcg serve`, and `fcg user` for those who sign in to it."""

import os
import socket
import sys
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fincrime_graph import places, progress
from fincrime_graph.errors import Refusal

if TYPE_CHECKING:
    from fincrime_graph.workbench.credentials import Credentials
    from fincrime_graph.workbench.visits import Proxy, Workbench

SECRET_VARIABLE = "FCG_PROXY_SECRET"
SHORTEST_SECRET = 32
FIRST_USER = "admin"

app = typer.Typer(help="Passwords and tokens for the workbench.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="A user of seeds/access/users.csv.")]
Pem = Annotated[
    Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="For HTTPS, as PEM.")
]


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    certificate: Pem = None,
    private_key: Pem = None,
    plain_http: Annotated[
        bool,
        typer.Option(
            "--plain-http", help="Listen beyond loopback without HTTPS, behind a proxy that has it."
        ),
    ] = False,
    proxy_header: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take the user from this header of a trusted proxy.")
    ] = None,
    warm: Annotated[
        bool, typer.Option(help="Build the users' indexes at the start, and not at their first requests.")
    ] = True,
) -> None:
    """Serve the workbench and the REST API."""
    import uvicorn

    from fincrime_graph.storage.warehouse.reader import check_exists
    from fincrime_graph.workbench.app import create_app

    check_exists(places.warehouse())
    on_warm = partial(print, flush=True) if warm else None
    application = create_app(Path.cwd(), places.warehouse(), places.landing(), _proxy(proxy_header), on_warm)
    family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    if not (ip_address(address[0]).is_loopback or certificate or plain_http):
        raise Refusal(
            f"Passwords and records would cross the network from {host} unencrypted. "
            "Give --certificate and --private-key, or --plain-http behind a proxy that has HTTPS."
        )
    # A request's address can hold a name, so requests are in audit.access_log alone.
    config = uvicorn.Config(
        application,
        access_log=False,
        log_level="warning",
        server_header=False,
        ssl_certfile=certificate,
        ssl_keyfile=private_key,
        timeout_graceful_shutdown=10,
    )
    config.load()
    with socket.create_server(address, family=family) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        name = f"[{host}]" if ":" in host else host
        url = f"{'https' if certificate else 'http'}://{name}:{listener.getsockname()[1]}/"
        progress.end()
        print(_greeting(application.state.workbench, url), flush=True)
        uvicorn.Server(config).run([listener])


@app.command()
def password(name: Name) -> None:
    """Set a user's password. It is asked for, or read from standard input."""
    credentials, user = _credentials_of(name)
    progress.end()
    if sys.stdin.isatty():
        given = typer.prompt("Password", hide_input=True, confirmation_prompt=True)
    else:
        given = sys.stdin.readline().rstrip("\r\n")
    credentials.set_password(user, given)
    print(f"{user} can sign in with the new password.")


@app.command()
def token(
    name: Name, days: Annotated[int, typer.Option(min=1, max=3660, help="Until it expires.")] = 90
) -> None:
    """Print a new token for the REST API. It cannot be shown again."""
    credentials, user = _credentials_of(name)
    print(credentials.issue_token(user, days))


@app.command()
def revoke(name: Name) -> None:
    """End a user's password, tokens and sign-ins."""
    from fincrime_graph.workbench.credentials import Credentials

    if not Credentials(places.warehouse()).revoke(name):
        raise Refusal(f"{name!r} has never had a password or a token. Check the name.")
    print(f"{name} has no password or token now.")


def _credentials_of(name: str) -> tuple["Credentials", str]:
    from fincrime_graph.privacy.access.roster import published_user
    from fincrime_graph.workbench.credentials import Credentials

    return Credentials(places.warehouse()), published_user(places.warehouse(), name).name


def _proxy(header: str | None) -> "Proxy | None":
    from fincrime_graph.workbench.visits import PROXY_SECRET_HEADER, Proxy

    if header and len(os.environ.get(SECRET_VARIABLE, "")) < SHORTEST_SECRET:
        raise Refusal(
            f"Set {SECRET_VARIABLE} to {SHORTEST_SECRET} or more random characters, which the proxy sends as "
            f"{PROXY_SECRET_HEADER}. Without it, anyone who reaches the port could name a user."
        )
    return Proxy(header, os.environ[SECRET_VARIABLE]) if header else None


def _greeting(workbench: "Workbench", url: str) -> str:
    if workbench.proxy or workbench.sign_ins.credentials.exist():
        return f"The workbench is at {url}"
    return (
        f"The workbench is at {url}\n"
        f"Nobody has a password yet; fcg user password NAME sets one. This link signs in {FIRST_USER}, once:\n"
        f"  {url}#/sign-in?code={workbench.sign_ins.new_link(FIRST_USER)}"
    )
