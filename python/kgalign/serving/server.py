"""The HTTP side of a session."""

import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from kgalign.errors import InputError
from kgalign.io.links.open_review import DECISIONS, Decision, Pair
from kgalign.runs.report.encoding import as_json
from kgalign.runs.report.page import served_page
from kgalign.serving.guard import Guard
from kgalign.serving.session import ConflictError, Session

_LOOPBACK = "127.0.0.1"
_HOSTS = (_LOOPBACK, "localhost")  # on any port, since a tunnel may lead here from another


class Server:
    """Holds a port on the loopback interface from the start: any free one, if given 0."""

    def __init__(self, port: int) -> None:
        try:
            self._socket = socket.create_server((_LOOPBACK, port))
        except (OSError, OverflowError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (")[0].rstrip(".")
            raise InputError(
                f"Can't listen on port {port}: {cause}. Give another --port, or leave it out."
            ) from None
        # Otherwise a reply's body waits 40 ms for its headers to be acknowledged.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._token = secrets.token_urlsafe()

    @property
    def address(self) -> str:
        """What to open in a browser."""
        return f"http://{_LOOPBACK}:{self._socket.getsockname()[1]}/?token={self._token}"

    def serve(self, session: Session) -> None:
        """Until Ctrl-C."""
        app = _application(session, self._token)
        config = uvicorn.Config(app, log_level="warning", proxy_headers=False, ws="none")
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([self._socket])

    def close(self) -> None:
        self._socket.close()


def _application(session: Session, token: str) -> Starlette:
    page = served_page()

    def question(request: Request) -> Response:
        asked = request.query_params
        card = session.question(_ends(asked) if "left" in asked else None)
        return _json({"card": card, "status": session.status()})

    def answer(request: Request) -> Response:
        given = request.query_params
        session.answer(_ends(given), _decision(given, "decision"), _decision(given, "was"))
        card = session.question(_ends(given) if "stay" in given else None)
        return _json({"card": card, "status": session.status()})

    return Starlette(
        routes=[
            Route("/", lambda _: HTMLResponse(page)),
            Route("/status", lambda _: _json(session.status())),
            Route("/report", lambda _: _json(session.report())),
            Route("/question", question),
            Route("/answer", answer, methods=["POST"]),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=_HOSTS, www_redirect=False),
            Middleware(Guard, token=token),
        ],
        exception_handlers={
            ConflictError: lambda _, error: PlainTextResponse(str(error), 409),
            InputError: lambda _, error: PlainTextResponse(str(error), 400),
        },
    )


def _json(data: Any) -> Response:
    return Response(as_json(data), media_type="application/json")


def _ends(given: Mapping[str, str]) -> Pair:
    try:
        return int(given["left"]), int(given["right"])
    except (KeyError, ValueError):
        raise InputError("`left` and `right` must be the numbers of two entities.") from None


def _decision(given: Mapping[str, str], name: str) -> Decision:
    for decision in DECISIONS:
        if given.get(name) == decision:
            return decision
    raise InputError(f"`{name}` must be yes, no, unsure or empty.")
