"""The routes."""

import json
import mimetypes
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from fewmark.errors import FewmarkError
from fewmark.labelling import Conflict, Session
from fewmark.web import downloads, pictures
from fewmark.web.api import Api, fields
from fewmark.web.guard import Guard
from fewmark.web.views import Json

_STATIC = Path(__file__).with_name("static")
_LARGEST_BODY = 1_000_000


def create_app(session: Session, token: str, ticket: str | None = None) -> ASGIApp:
    # Windows takes this type from its registry, where it is often one that browsers refuse for modules.
    mimetypes.add_type("text/javascript", ".js")
    page = (_STATIC / "index.html").read_text(encoding="utf-8").replace("{token}", token)
    api = Api(session)
    changes = (api.open, api.step, api.refit, api.edit, api.undo, api.redo, api.locate_rest, api.export_summary)
    inner = [
        *(_route(ask.__name__, "GET", api.in_turn(ask)) for ask in (api.status, api.images)),
        *(_route(change.__name__.replace("_", "-"), "POST", api.in_turn(change)) for change in changes),
        _route("picture", "GET", lambda query: _picture(session, query)),
        _route("export", "POST", lambda body: _export(session, body)),
        Mount("/static", StaticFiles(directory=_STATIC)),
    ]
    routes = [Route("/", lambda request: HTMLResponse(page)), Mount(f"/{token}", routes=inner)]
    return Guard(Starlette(routes=routes, exception_handlers={FewmarkError: _refusal}), token, ticket)


def _route(name: str, method: str, answer: Callable[[Json], Any]) -> Route:
    async def endpoint(request: Request) -> Response:
        result = await run_in_threadpool(
            answer, await _body(request) if method == "POST" else dict(request.query_params)
        )
        return result if isinstance(result, Response) else JSONResponse(result)

    return Route(f"/api/{name}", endpoint, methods=[method])


async def _body(request: Request) -> Json:
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > _LARGEST_BODY:
            raise FewmarkError(f"A request holds at most {_LARGEST_BODY:,} bytes.")
    try:
        return dict(json.loads(content))
    except (ValueError, TypeError, RecursionError):
        raise FewmarkError("The request is not a JSON object.") from None


def _picture(session: Session, query: Json) -> Response:
    name = fields(query, name=str)["name"]
    try:
        if "box" in query:
            box = [float(edge) for edge in query["box"].split(",")]
            picture = pictures.crop(session.folder, name, box, int(query.get("width", 0)))
        else:
            picture = pictures.whole(session.folder, name, float(query.get("low", 0)), float(query.get("high", 1)))
    except (ValueError, OverflowError) as error:
        raise FewmarkError(str(error)) from error
    return Response(pictures.encoded(picture), media_type="image/bmp")


def _export(session: Session, body: Json) -> Response:
    name, content = downloads.export(session, *fields(body, format=str, predictions=bool).values())
    return Response(content, media_type="application/octet-stream", headers={"X-File-Name": quote(name)})


def _refusal(request: Request, error: Exception) -> Response:
    content = json.dumps({"error": str(error)})
    return Response(content, 409 if isinstance(error, Conflict) else 400, media_type="application/json")
