"""Who may speak to the server: a page of its own, in the hands of someone who has the token."""

import secrets

from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp

_HEADERS = {
    "Cache-Control": "no-store",
    # The rest of the policy is in the page, which can't say this of itself.
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard(BaseHTTPMiddleware):
    """The token is never a cookie, which a browser would send to every other port as well."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        super().__init__(app)
        self._token = token.encode()

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        own = f"http://{request.headers['host']}"
        response: Response
        if request.headers.get("origin", own) != own:
            response = PlainTextResponse("This server answers only its own page.", 403)
        elif not secrets.compare_digest(
            request.query_params.get("token", "").encode(), self._token
        ):
            advice = "Open the address that `kgalign review --serve` printed, with its token."
            response = PlainTextResponse(advice, 403)
        else:
            response = await call_next(request)
        response.headers.update(_HEADERS)
        return response
