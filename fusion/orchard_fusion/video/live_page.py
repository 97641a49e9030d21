"""Shows the camera's overlay in a browser on this machine, as headless OpenCV has no windows."""

import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import cv2

from orchard_fusion.arrays import Bytes
from orchard_fusion.output import headline
from orchard_fusion.overlay import encode_jpeg, overlay
from orchard_fusion.results import Diagnosis

PAGE = b"""<!doctype html><title>Orchardwatch camera</title>
<body style="margin:0;background:#111">
<img src="frames" alt="The camera, with lesions outlined"
 style="display:block;width:100vw;height:100vh;object-fit:contain">"""
BANNER_PX = 34


class LivePage(ThreadingHTTPServer):
    """Listens on loopback, at an address that other users of the machine can't guess."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"/{secrets.token_urlsafe(12)}/"
        self.url = f"http://127.0.0.1:{self.server_port}{self.root}"
        self._changed = threading.Condition()
        self._shown: tuple[Bytes, Diagnosis] | None = None
        self._closed = False

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_exception: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self.shutdown()
        self.server_close()

    def show(self, picture: Bytes, answer: Diagnosis) -> None:
        with self._changed:
            self._shown = picture, answer
            self._changed.notify_all()

    def next_jpeg(self) -> bytes | None:
        """The next frame, or the last again after a pause; None once closed."""
        with self._changed:
            self._changed.wait(0.5)
            self._changed.wait_for(lambda: self._shown or self._closed)
            shown = None if self._closed else self._shown
        return encode_jpeg(_captioned(*shown)) if shown else None


def _captioned(picture: Bytes, answer: Diagnosis) -> Bytes:
    shown = cv2.copyMakeBorder(
        overlay(picture, answer.mask), 0, BANNER_PX, 0, 0, cv2.BORDER_CONSTANT
    )
    caption = headline(answer) + "".join(f" [{flaw}]" for flaw in answer.retake)
    origin = (10, len(shown) - 11)
    cv2.putText(shown, caption, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255,) * 3, 1, cv2.LINE_AA)
    return shown


class _Handler(BaseHTTPRequestHandler):
    server: LivePage

    def do_GET(self) -> None:
        if self.path == self.server.root:
            self._begin("text/html")
            self.wfile.write(PAGE)
        elif self.path == f"{self.server.root}frames":
            self._begin("multipart/x-mixed-replace; boundary=frame")
            with suppress(ConnectionError):  # The tab was closed.
                while jpeg := self.server.next_jpeg():
                    self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n\r\n%b\r\n" % jpeg)
        else:
            self.send_error(404)

    def log_message(self, *_arguments: Any, **_named: Any) -> None:
        """Standard error is for the diagnosis."""

    def _begin(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
