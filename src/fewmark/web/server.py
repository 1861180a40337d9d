"""Serving a session on the loopback address."""

import os
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from fewmark.errors import FewmarkError
from fewmark.labelling import Session
from fewmark.web.app import create_app

_HOST = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        raise FewmarkError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Give another, or leave out --port."
        ) from error
    # Connections inherit this. Without it each small answer, as during a drag, waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(session: Session, listener: socket.socket, announce: Callable[[str], None], browser: bool) -> None:
    """Run until interrupted. `announce` is given the page's address."""
    token, ticket = secrets.token_hex(20), secrets.token_hex(20)
    address = f"http://{_HOST}:{listener.getsockname()[1]}/?token="
    config = uvicorn.Config(
        create_app(session, token, ticket if browser else None),
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_graceful_shutdown=3,
    )
    with suppress(KeyboardInterrupt):
        announce(address + token)
        if browser:
            threading.Thread(target=webbrowser.open, args=[address + ticket], daemon=True).start()
        uvicorn.Server(config).run([listener])
