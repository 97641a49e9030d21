"""What `orchard bridge` and `orchard ingest` share: run one stage until told to stop."""

import gc
import json
import signal
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchard_app.settings import Settings
from orchard_core.errors import ServerError

if TYPE_CHECKING:
    from orchard_ingest.pipeline import Pipeline, Stage

port_option = click.option(
    "--port",
    type=click.IntRange(1, 65535),
    help="Serve /health and /metrics on this loopback port.",
)


def pipeline_for(directory: Path, settings: Settings, only: "Stage | None" = None) -> "Pipeline":
    from orchard_ingest.pipeline import Pipeline

    servers = settings.servers
    return Pipeline(
        directory,
        servers.mqtt,
        servers.kafka,
        servers.influx,
        listen=servers.mqtt_listen,
        rule=settings.cleaning.rule,
        only=only,
    )


def run_until_stopped(pipeline: "Pipeline", port: int | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), pipeline:
        gc.freeze()  # Or every full collection walks all the libraries' objects again.
        source = pipeline.mqtt_url or pipeline.kafka
        click.echo(f"Taking readings from {source}. Ctrl-C stops.", err=True)
        if port:
            with _monitor_server(pipeline, port) as server:
                server.serve_forever()
        else:
            threading.Event().wait()


def _monitor_server(pipeline: "Pipeline", port: int) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path == "/health":
                health = pipeline.health()
                status = 200 if health["ok"] else 503
                self._answer(status, "application/json", json.dumps(health).encode())
            elif self.path == "/metrics":
                self._answer(200, "text/plain; version=0.0.4", pipeline.metrics())
            else:
                self._answer(404, "text/plain", b"Try /health or /metrics.\n")

        def _answer(self, status: int, content_type: str, body: bytes) -> None:
            self.send_response_only(status)  # Unlike send_response, this logs nothing.
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(body)

    try:
        return ThreadingHTTPServer(("127.0.0.1", port), Handler)
    except OSError as error:
        raise ServerError(f"Can't listen on port {port}: {error.strerror}.") from None
