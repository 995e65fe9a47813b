"""HTTP: who may ask, how much they may send, and handing each request to the worker."""

import asyncio
import json
import logging
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from glassnet.errors import GlassnetError
from glassnet.explanations.plain import plain
from glassnet.lab.actions import ACTIONS
from glassnet.lab.state import GoneError, Lab, NotYetError
from glassnet.lab.worker import Worker

PAGE = Path(__file__).parent / "page"
KINDS = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES = 100_000, 15_000_000
BAD_REQUESTS = (GlassnetError, json.JSONDecodeError, UnicodeError, RecursionError, ClientDisconnect)
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def _refusal(request: Request, token: str | None) -> Response | None:
    """Checking Host stops a web page that points its own name at this computer, and checking
    Origin stops one that posts here. A shared lab has many names, so it asks for its token."""
    host = request.headers.get("host", "")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return PlainTextResponse("Other sites may not use the lab.", 403)
    if not token:
        is_local = host.rsplit(":", 1)[0] in ("127.0.0.1", "localhost")
        return None if is_local else PlainTextResponse("Open the lab at 127.0.0.1.", 403)
    given = request.query_params.get("token") or request.cookies.get("glassnet") or ""
    if not secrets.compare_digest(given.encode(), token.encode()):
        return PlainTextResponse("Use the whole link that your host gave you.", 403)
    if request.url.path == "/" and "token" in request.query_params:  # keep it off the projector
        welcome = RedirectResponse("/")
        welcome.set_cookie("glassnet", token, httponly=True)
        return welcome
    return None


async def _options(request: Request, is_file: bool) -> dict[str, Any]:
    body = bytearray()
    limit = MAX_UPLOAD_BYTES if is_file else MAX_REQUEST_BYTES
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise GlassnetError(f"That is larger than the limit of {limit / 1e6:g} MB.")
    options = {"file": bytes(body)} if is_file else json.loads(body or "{}")
    if not isinstance(options, dict):
        raise GlassnetError("A request is a JSON object.")
    return options


def _json(data: Any) -> Response:
    """In ASCII, which can carry even text that is not valid Unicode."""
    return Response(json.dumps(data), media_type="application/json")


def _failure(action: str, error: Exception) -> Response:
    """A visitor's slip is part of normal use, so it is an answer and not an HTTP error."""
    match error:
        case NotYetError():
            return _json({"wait": str(error)})
        case GoneError():
            return _json({"error": str(error), "gone": True})
        case ValidationError():
            first = error.errors()[0]
            return _json({"error": f"{' '.join(map(str, first['loc']))}: {first['msg']}."})
        case _ if isinstance(error, BAD_REQUESTS):
            return _json({"error": str(error)})
    logging.getLogger("glassnet").error("The lab failed at %s", action, exc_info=error)
    return JSONResponse(
        {"error": "Something went wrong. The host's terminal has the details."}, 500
    )


def make_app(lab: Lab, token: str | None) -> Starlette:
    worker = Worker()
    files = {f"/{x.relative_to(PAGE).as_posix()}": x for x in PAGE.rglob("*") if x.suffix in KINDS}

    async def guard(request: Request, onward: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, token) or await onward(request)
        response.headers.update(HEADERS)
        return response

    async def file(request: Request) -> Response:
        path = files.get("/index.html" if request.url.path == "/" else request.url.path)
        return (
            Response(path.read_bytes(), media_type=KINDS[path.suffix])
            if path
            else PlainTextResponse("Not found.", 404)
        )

    async def status(_: Request) -> Response:
        return JSONResponse(worker.status() | {"models": list(lab.offered), "shared": lab.shared})

    async def act(request: Request) -> Response:
        name = request.path_params["name"]
        visitor = request.headers.get("x-visitor", "")
        if name not in ACTIONS:
            return JSONResponse({"error": "There is no such action."}, 404)
        if not 16 <= len(visitor) <= 64:
            return JSONResponse({"error": "Send an X-Visitor header of 16 to 64 characters."}, 400)
        try:
            return await answer(request, name, visitor)
        except Exception as error:
            return _failure(name, error)

    async def answer(request: Request, name: str, visitor: str) -> Response:
        action = ACTIONS[name]
        options = await _options(request, action.takes_file)

        def job() -> Response:
            result = action.run(lab.visitor(visitor), **options)
            if isinstance(result, bytes):
                return Response(result, media_type="application/octet-stream")
            return _json(plain(result))

        done = asyncio.wrap_future(worker.submit((visitor, name), job, action.quick))
        gone = asyncio.ensure_future(request.receive())
        await asyncio.wait([done, gone], return_when=asyncio.FIRST_COMPLETED)
        gone.cancel()
        if done.done() and not done.cancelled():
            response: Response = done.result()
            return response
        if name != "leave":  # nobody waits for that one, but it has to be done
            done.cancel()
        return _json({"superseded": True})

    routes = [
        Route("/api/status", status),
        Route("/api/{name:path}", act, methods=["POST"]),
        Route("/{path:path}", file),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
