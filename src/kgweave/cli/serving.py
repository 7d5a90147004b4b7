"""The command that serves a model."""

import secrets
import socket
import sys
from contextlib import suppress
from typing import Annotated

from typer import Option

from kgweave.cli import options as o
from kgweave.cli.output import complain, show
from kgweave.errors import InputError, import_extra
from kgweave.progress import say


def serve(
    model: o.ModelFolder,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    device: o.Device = "auto",
) -> None:
    """Serve a web page and a JSON API for exploring the graph and reviewing facts."""
    import_extra("fastapi", "server")
    uvicorn = import_extra("uvicorn", "server")
    with _listening(host, port) as listener:
        from kgweave.server.app import create_app
        from kgweave.server.guard import is_loopback

        address, port = listener.getsockname()[:2]
        token = None if is_loopback(address) else secrets.token_urlsafe(24)
        say("Loading the model")
        app = create_app(model, device=device, token=token)
        if token:
            complain("Warning", "Traffic is not encrypted, and the token gives full access.")
        show(f"Serving {model} at {_url(address, port, token)} (Ctrl+C stops it)")
        sys.stdout.flush()
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=5)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listening(host: str, port: int) -> socket.socket:
    """Taken before the model is loaded, so that a port in use is reported at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # TypeError: a name that cannot be encoded
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from error
    # Otherwise a reply's body waits some 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(address: str, port: int, token: str | None) -> str:
    name = socket.gethostname() if address in ("0.0.0.0", "::") else address
    name = f"[{name}]" if ":" in name else name
    return f"http://{name}:{port}/" + (f"#token={token}" if token else "")


COMMANDS = (serve,)
