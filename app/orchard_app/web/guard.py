"""What every request passes first: who is asking, from which site, and with how much."""

from ipaddress import ip_address
from urllib.parse import urlencode, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from orchard_app.web.login import PASSWORD_VARIABLE, Login
from orchard_app.web.rendering import refusal

UPLOAD_PATH = "/api/v1/photos"
MAX_UPLOAD_BYTES = 500_000_000
MAX_BODY_BYTES = 64_000  # Of every other request.

_OPEN_PATHS = ("/health", "/login", "/static/", "/offline.js")
_HEADERS = {
    "cache-control": "no-store",
    "content-security-policy": (
        "default-src 'self'; img-src 'self' blob:; base-uri 'none'; form-action 'self';"
        " frame-ancestors 'none'"
    ),
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """ASGI middleware. It leaves `request.state.admitted` for the paths that are open to all."""

    def __init__(self, app: ASGIApp, login: Login | None) -> None:
        self.app = app
        self.login = login

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        try:
            answer = self._answerer(request)
            receive = _limited(request, receive)
        except HTTPException as error:
            answer = refusal(request, error.status_code, error.detail)
        await answer(scope, receive, send_with_headers)

    def _answerer(self, request: Request) -> ASGIApp:
        if _is_from_another_site(request):
            raise HTTPException(403, "Other sites' pages may not use this one.")
        admitted = self.login.admits(request) if self.login else _is_local(request)
        request.state.admitted = admitted
        path = request.scope["path"]
        if path.startswith(_OPEN_PATHS) or admitted:
            return self.app
        if not self.login:
            raise HTTPException(
                403,
                f"This page answers only as localhost. For other names, set {PASSWORD_VARIABLE}.",
            )
        if path.startswith(("/api/", "/metrics")) or request.method != "GET":
            raise HTTPException(401, "Log in, or send the password as a bearer token.")
        wanted = f"{path}?{request.scope['query_string'].decode('latin-1')}".rstrip("?")
        return RedirectResponse(f"/login?{urlencode({'next': wanted})}", 303)


def _is_local(request: Request) -> bool:
    """False for a name that was rebound to this machine, and for what a proxy passes on."""
    if {"forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"} & set(request.headers):
        return False
    try:
        return is_loopback(urlsplit(f"//{request.headers.get('host', '')}").hostname or "")
    except ValueError:
        return False


def _is_from_another_site(request: Request) -> bool:
    """Following a link here is all that another site may do."""
    headers = request.headers
    if site := headers.get("sec-fetch-site"):  # Sent over HTTPS and to localhost only.
        follows_link = request.method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not follows_link
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")


def _limited(request: Request, receive: Receive) -> Receive:
    """Refuses a long body at once if its length is declared, and else as it passes the limit."""
    limit = MAX_UPLOAD_BYTES if request.scope["path"] == UPLOAD_PATH else MAX_BODY_BYTES
    too_long = HTTPException(413, f"This is larger than the limit of {limit / 1e6:g} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_long
    received = 0

    async def receive_within_limit() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_long
        return message

    return receive_within_limit
