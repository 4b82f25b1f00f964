"""Puts the pages together, and serves them."""

import ipaddress
import mimetypes
import secrets
import socket
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import click
import uvicorn
from fastapi import APIRouter, Body, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.trustedhost import TrustedHostMiddleware

from sketch_plugin.errors import UserError
from sketch_plugin.studio.guard import LOOPBACK_NAMES, Guard
from sketch_plugin.studio.strokes import MOST_SKETCHES, Sketch, from_drawing, read_upload, to_svg

UPLOAD_BYTES = 50_000_000


def _explained(_: Request, error: Exception) -> Response:
    """Every error is one plain sentence, which the page shows as it stands."""
    if isinstance(error, UserError):
        return PlainTextResponse(error.message, 400)
    if isinstance(error, HTTPException):
        return PlainTextResponse(error.detail, error.status_code)
    if isinstance(error, RequestValidationError):
        cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        return PlainTextResponse(f"The studio cannot take that: {cause}.", 422)
    return PlainTextResponse(f"The studio failed ({error}). Its terminal has the details.", 500)


def make_app(
    pages: Mapping[str, APIRouter], token: str | None = None, address: str = "127.0.0.1"
) -> FastAPI:
    """Without a token, it answers only to `address` and the names of the loopback interface."""
    app = FastAPI(openapi_url=None, max_body_size=UPLOAD_BYTES)
    for kind in (UserError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explained)
    app.middleware("http")(Guard(token))
    # A token already keeps out a foreign name that resolves to us, and our own are unknown.
    names = ["*"] if token else [address, *LOOPBACK_NAMES]
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=names)

    @app.get("/api/studio")
    def studio() -> dict[str, Any]:
        return {"pages": list(pages), "uploadBytes": UPLOAD_BYTES, "mostSketches": MOST_SKETCHES}

    @app.post("/api/read")
    async def read(name: str, request: Request) -> dict[str, Any]:
        drawings = await run_in_threadpool(read_upload, name, await request.body())
        sketches = await run_in_threadpool(list, map(from_drawing, drawings[:MOST_SKETCHES]))
        return {"sketches": sketches, "count": len(drawings)}

    @app.post("/api/svg")
    def svg(sketch: Annotated[Sketch, Body(embed=True)]) -> Response:
        return Response(to_svg(sketch), media_type="image/svg+xml")

    for name, router in pages.items():
        app.include_router(router, prefix=f"/api/{name}")
    mimetypes.add_type("text/javascript", ".js")  # The registry of Windows may say otherwise.
    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app


def listen(host: str, port: int) -> socket.socket:
    """Apart from `serve`, so that a port in use is reported before any model is loaded."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise UserError(f"{error.strerror}; choose another --port or --host") from error


def serve(pages: Mapping[str, APIRouter], listener: socket.socket, open_browser: bool) -> None:
    """Until Ctrl-C. Beyond the loopback interface, every request needs a token."""
    host, port = listener.getsockname()[:2]
    bound = ipaddress.ip_address(host)
    token = None if bound.is_loopback else secrets.token_urlsafe(16)
    address = f"[{host}]" if bound.version == 6 else host
    url = f"http://{socket.gethostname() if bound.is_unspecified else address}:{port}/"
    url += f"?token={token}" if token else ""
    config = uvicorn.Config(make_app(pages, token, address), log_level="warning", ws="none")
    click.echo(f"The studio is at {url}\nCtrl-C stops it.")
    if open_browser:
        # Some browsers return only once they are closed.
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
