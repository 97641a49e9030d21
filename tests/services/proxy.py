"""A TCP relay on loopback whose connections a test can cut."""

import socket
import socketserver
import threading
from contextlib import suppress

from tests.services.process import free_port


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port):
        self.port, self._target_port, self._open = free_port(), target_port, set()
        super().__init__(("127.0.0.1", self.port), None)
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_error):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        for connection in list(self._open):
            _hang_up(connection)

    def finish_request(self, request, _client_address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as far:
            self._open.add(request)
            threading.Thread(target=_relay, args=(far, request), daemon=True).start()
            _relay(request, far)
        self._open.discard(request)


def _relay(source, destination):
    with suppress(OSError):
        while data := source.recv(2**16):
            destination.sendall(data)
    _hang_up(destination)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
