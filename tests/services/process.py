"""A child process that can be killed and started again."""

import os
import random
import shutil
import socket
import subprocess
import time
from pathlib import Path

_ports_given = set()


class MissingService(Exception):
    """A server's program is not installed. The message says how to get it."""


def find_program(name, advice):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not path:
        raise MissingService(f"{name} is not installed: {advice}")
    return path


def free_port():
    """Below the range of outgoing connections, which could take it while its server is down."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def wait_until(condition, what="the condition", timeout_s=60, every_s=0.05):
    """Return the condition's first true result."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout_s} s for {what}.")
        time.sleep(every_s)
    return result


class Process:
    """As a context manager it starts, waits until ready, and is killed at the end."""

    def __init__(self, command, log, port=None, environment=None):
        self.command = [str(part) for part in command]
        self.log = log
        self.port = port
        self.environment = environment or {}
        self.child = None
        log.parent.mkdir(parents=True, exist_ok=True)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_error):
        self.kill()

    @property
    def running(self):
        return self.child is not None and self.child.poll() is None

    @property
    def peak_mb(self):
        status = Path(f"/proc/{self.child.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=os.environ | self.environment
            )
        if wait:
            self.wait_ready()

    def wait_ready(self):
        wait_until(lambda: not self.running or self.is_ready(), self.log.stem, timeout_s=180)
        if not self.running:
            raise RuntimeError(f"{self.log.stem} ended:\n{self.log.read_text()[-2000:]}")

    def is_ready(self):
        with socket.socket() as probe:
            return self.port is None or probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        """Ask it to end, and return its exit code."""
        self.child.terminate()
        return self.child.wait(60)

    def kill(self):
        """kill -9."""
        if self.child:
            self.child.kill()
            self.child.wait()
