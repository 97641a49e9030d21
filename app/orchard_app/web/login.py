"""One password for the orchard: a cookie for browsers, a bearer token for programs."""

import hashlib
import hmac
import time
from collections import deque

from itsdangerous import TimestampSigner
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from orchard_core.errors import UsageError

PASSWORD_VARIABLE = "ORCHARD_WEB_PASSWORD"
MIN_PASSWORD_LENGTH = 10
COOKIE = "orchard_login"
SESSION_S = 30 * 86_400
WRONG_TRIES_A_MINUTE = 10  # From one address.


class Login:
    def __init__(self, password: str) -> None:
        if len(password) < MIN_PASSWORD_LENGTH:
            raise UsageError(f"{PASSWORD_VARIABLE} needs {MIN_PASSWORD_LENGTH} characters or more.")
        self._password = password.encode()
        # Derived from the password: logins outlast a restart, and a new password ends them all.
        key = hashlib.scrypt(self._password, salt=COOKIE.encode(), n=2**14, r=8, p=1)
        self._signer = TimestampSigner(key, digest_method=hashlib.sha256)
        self._wrong_tries: deque[tuple[float, str]] = deque(maxlen=10_000)

    def admits(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return self.is_password(token.encode("latin-1"), request)
        return self._signer.validate(request.cookies.get(COOKIE, ""), max_age=SESSION_S)

    def is_password(self, given: bytes, request: Request) -> bool:
        address, now_s = request.client.host if request.client else "", time.monotonic()
        recent = sum(who == address and now_s - when < 60 for when, who in self._wrong_tries)
        if recent >= WRONG_TRIES_A_MINUTE:
            raise HTTPException(429, "Too many wrong passwords. Wait a minute.")
        if not (right := hmac.compare_digest(given, self._password)):
            self._wrong_tries.append((now_s, address))
        return right

    def remember(self, request: Request, response: Response) -> None:
        session = self._signer.sign("1").decode()
        secure = request.url.scheme == "https"
        response.set_cookie(COOKIE, session, SESSION_S, httponly=True, secure=secure)
