"""An MQTT client that stands in for any number of nodes."""

import json
import threading
import time
from collections import defaultdict

from orchard_core.mqtt import new_client, parse_url
from orchard_core.wire import topic
from tests.services.process import wait_until
from tests.stream_data import message


class Sender:
    def __init__(self, url, site="farm", login=None, reads_receipts=True):
        self.site = site
        self._receipted = defaultdict(set)
        self._subscribed = threading.Event()
        self.client = new_client(parse_url(url), login=login)
        self.client._max_inflight_messages = 0  # Many nodes share no window. The setter refuses.
        receipts = topic(site, "+" if reads_receipts else "nobody", "receipt")
        self.client.on_connect = lambda *_: self.client.subscribe(receipts, 1)
        self.client.on_subscribe = lambda *_: self._subscribed.set()
        self.client.on_message = self._on_receipt

    def __enter__(self):
        self.client.loop_start()
        wait_until(self._subscribed.is_set, "the broker")
        return self

    def __exit__(self, *_error):
        self.client.disconnect()
        self.client.loop_stop()

    def publish(self, node, payload, kind="readings", retain=False):
        return self.client.publish(topic(self.site, node, kind), payload, qos=1, retain=retain)

    def receipted(self, node, boot="b1"):
        return set(self._receipted[node, boot])

    def send(self, node, readings, size=100, boot="b1"):
        """Publish once what has no receipt, and return how many readings that was."""
        done = self.receipted(node, boot)
        left = [reading for reading in readings if reading["seq"] not in done]
        for first in range(0, len(left), size):
            self.last = self.publish(node, message(left[first : first + size], boot))
        return len(left)

    def deliver(self, node, readings, size=100, boot="b1", resend_s=2):
        """Resend, as a node does, until every reading has its receipt."""
        seqs, deadline = {reading["seq"] for reading in readings}, time.monotonic() + 120
        while self.send(node, readings, size, boot):
            resend_at = time.monotonic() + resend_s
            wait_until(
                lambda t=resend_at: seqs <= self.receipted(node, boot) or time.monotonic() > t
            )
            assert time.monotonic() < deadline, f"{node} got no receipt"

    def _on_receipt(self, _client, _data, received):
        receipt = json.loads(received.payload)
        seqs = {seq for first, last in receipt["seqs"] for seq in range(first, last + 1)}
        key = received.topic.split("/")[3], receipt["boot"]
        self._receipted[key] = self._receipted[key] | seqs
