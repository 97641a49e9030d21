"""`orchard bridge` or `orchard ingest` as a process, watched through its HTTP port."""

import json
import sys
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.services.process import Process, free_port

ORCHARD = Path(sys.executable).with_name("orchard")


class Stage(Process):
    def __init__(self, name, directory, *options, environment=None):
        port = free_port()
        command = [ORCHARD, name, "--dir", directory, "--port", port, *options]
        super().__init__(command, directory / f"{name}-{port}.log", port, environment)

    def get(self, path):
        """The status and the text; 0 if nothing listens."""
        try:
            with urllib.request.urlopen(
                f"http://127.0.0.1:{self.port}{path}", timeout=10
            ) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return 0, ""

    def is_healthy(self):
        return self.get("/health")[0] == 200

    def hops(self):
        return json.loads(self.get("/health")[1])["hops"]

    def metric(self, name):
        """Summed over its labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return sum(s.value for family in families for s in family.samples if s.name == name)
