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


async def _body(request: Request, limit: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise GlassnetError(f"That is larger than the limit of {limit / 1e6:g} MB.")
    return bytes(body)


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
        name, visitor = request.path_params["name"], request.headers.get("x-visitor", "")
        if name not in ACTIONS or not 16 <= len(visitor) <= 64:
            return JSONResponse(
                {"error": "There is no such action, or the visitor is unnamed."}, 404
            )
        action = ACTIONS[name]
        try:
            body = await _body(
                request, MAX_UPLOAD_BYTES if action.takes_file else MAX_REQUEST_BYTES
            )
            options = {"file": body} if action.takes_file else json.loads(body or "{}")
            if not isinstance(options, dict):
                raise GlassnetError("A request is a JSON object.")

            def job() -> Any:
                result = action.run(lab.visitor(visitor), **options)
                return result if isinstance(result, bytes) else json.dumps(plain(result))

            future = worker.submit((visitor, name), job, action.quick)
            answer, gone = asyncio.wrap_future(future), asyncio.ensure_future(request.receive())
            await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
            gone.cancel()
            if not answer.done() or answer.cancelled():
                if name != "leave":
                    answer.cancel()
                return JSONResponse({"superseded": True})
            result = answer.result()
            return Response(
                result,
                media_type="application/octet-stream"
                if isinstance(result, bytes)
                else "application/json",
            )
        except NotYetError as wait:
            return JSONResponse({"wait": str(wait)})
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{' '.join(map(str, first['loc']))}: {first['msg']}."
        except GoneError as error:
            return JSONResponse({"error": str(error), "gone": True})
        except (
            GlassnetError,
            json.JSONDecodeError,
            UnicodeError,
            RecursionError,
            ClientDisconnect,
        ) as error:
            problem = str(error)
        except Exception:
            logging.getLogger("glassnet").exception("The lab failed at %s", name)
            return JSONResponse(
                {"error": "Something went wrong. The host's terminal has the details."}, 500
            )
        # A visitor's slip is part of normal use, so it is an answer and not an HTTP error.
        return Response(json.dumps({"error": problem}), media_type="application/json")

    routes = [
        Route("/api/status", status),
        Route("/api/{name:path}", act, methods=["POST"]),
        Route("/{path:path}", file),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=guard)])
