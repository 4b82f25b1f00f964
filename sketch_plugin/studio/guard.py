"""Decides who may talk to the studio, and what its pages may load."""

import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from fastapi import Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

LOOPBACK_NAMES = ["127.0.0.1", "localhost", "[::1]"]

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # After an upgrade, an old script must not meet a new server.
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Guard:
    """With a token, the address that holds it is traded for a cookie on the first visit."""

    token: str | None

    async def __call__(
        self, request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = self._intercept(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    def _intercept(self, request: Request) -> Response | None:
        # The port is the Host header's, not ours: a tunnel may change it.
        own_origin = f"{request.url.scheme}://{request.url.netloc}"
        if request.headers.get("origin", own_origin) != own_origin:
            return PlainTextResponse("The studio answers only its own pages.", 403)
        if self.token is None:
            return None
        cookie = f"sketchgan-studio-{request.url.port}"  # Browsers share cookies between ports.
        if _equal(request.query_params.get("token", ""), self.token):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(cookie, self.token, httponly=True)
            return welcome
        if _equal(request.cookies.get(cookie, ""), self.token):
            return None
        return PlainTextResponse("Open the address that the studio printed, token and all.", 401)


def _equal(given: str, token: str) -> bool:
    return secrets.compare_digest(given.encode(), token.encode())
