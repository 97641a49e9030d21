"""Serves the page, with the reports and alerts behind it, until Ctrl-C or SIGTERM."""

import errno
import os
import signal
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import uvicorn

from orchard_app.recording import Recorder
from orchard_app.risk import RiskBoard
from orchard_app.schedule.scheduler import Scheduler
from orchard_app.settings import Settings
from orchard_app.web.app import create_app
from orchard_app.web.guard import is_loopback
from orchard_app.web.login import PASSWORD_VARIABLE, Login
from orchard_app.web.orchard import Orchard
from orchard_core.errors import UsageError
from orchard_ingest.pipeline import Pipeline

_FINISH_REQUESTS_S = 5


def login_for(host: str) -> Login | None:
    """A password, where one is set, is asked of everybody. Beyond loopback there must be one."""
    if password := os.environ.get(PASSWORD_VARIABLE):
        return Login(password)
    if not is_loopback(host):
        raise UsageError(f"Serving on {host} needs a login. Set {PASSWORD_VARIABLE} first.")
    return None


def listen(host: str, port: int, *, any_port: bool = False) -> socket.socket:
    """`any_port` takes a free port where this one is in use."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        if any_port and port and error.errno == errno.EADDRINUSE:
            return listen(host, 0)
        cause = error.strerror and error.strerror.partition(" (")[0]
        raise UsageError(f"Can't serve on {host}:{port}: {cause}. Try --port or --host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def stop_on_sigterm() -> None:
    """SIGTERM then unwinds every `with` block, as Ctrl-C does."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def serve(
    directory: Path, settings: Settings, pipeline: Pipeline, *, any_port: bool = False
) -> None:
    host = settings.web.host
    login = login_for(host)
    stop_on_sigterm()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        listener = stack.enter_context(listen(host, settings.web.port, any_port=any_port))
        board = RiskBoard(settings, pipeline.store)
        orchard = Orchard(
            directory, settings, board, Recorder(directory, settings, pipeline.store, threads=1)
        )
        stack.callback(orchard.records.close)
        stack.enter_context(Scheduler(directory, settings, board))
        stack.enter_context(orchard.keeping_risks_fresh())
        config = uvicorn.Config(
            create_app(orchard, pipeline, login),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=_FINISH_REQUESTS_S,
        )
        address = f"{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        click.echo(f"The page is at http://{address}/ (Ctrl-C stops it).", err=True)
        uvicorn.Server(config).run([listener])
