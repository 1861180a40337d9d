"""Who may talk to the server: a browser on this computer that was given the token, and no other site."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, since a tunnel may change it. A name that DNS could rebind is never among these.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d{1,5})?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'self'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_OUTDATED = """<!doctype html><html lang="en"><meta name="color-scheme" content="dark"><title>fewmark</title>
<h1>This address is out of date</h1>
<p>Each time <code>fewmark label</code> starts, it prints a new address, which ends in a token.
Open the whole of the one that it printed last.</p>
<p>All that the page showed as saved is safe.</p></html>"""


class Guard:
    """The page is at `/?token=...`, and all that it uses lies below `/<token>/`.

    No cookie is used, because a browser sends cookies to every port of a host.
    ticket: opens the page once. A browser is started with it, since other users can read command lines.
    """

    def __init__(self, app: ASGIApp, token: str, ticket: str | None = None) -> None:
        self._app, self._token, self._ticket = app, token, ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            await (self._interception(HTTPConnection(scope)) or self._app)(scope, receive, send_with_headers)

    def _interception(self, request: HTTPConnection) -> Response | None:
        host, path = request.headers.get("host", ""), request.scope["path"]
        if not _LOOPBACK.fullmatch(host) or request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("fewmark answers only its own page, on this computer.", 403)
        given = request.query_params.get("token", "") if path == "/" else path[1:].partition("/")[0]
        if _same(given, self._token):
            return None
        if self._ticket and path == "/" and _same(given, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/?token={self._token}")
        return HTMLResponse(_OUTDATED, 403)


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())
