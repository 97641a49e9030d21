"""The ways in which Kafka consumers are known to stall or lose records, on real Kafka."""

import threading
import urllib.request
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from kafka import KafkaConsumer, KafkaProducer
from kafka.errors import CommitFailedError

from orchard_ingest.influx import Influx
from orchard_ingest.pipeline import Pipeline
from orchard_ingest.stream import progress
from orchard_ingest.stream.kafka import records
from orchard_ingest.stream.kafka.producer import KafkaSink
from orchard_ingest.stream.kafka.topic import Topic
from orchard_ingest.stream.messages import Message, sort_messages
from tests.services import wait_until
from tests.stream_data import assert_holds, message, weather, wire_readings

WIDE = weather(600)


@pytest.fixture
def topic(own_kafka, monkeypatch):
    monkeypatch.setattr(progress, "CHECK_EVERY_S", 0.5)
    with closing(Topic(own_kafka)) as topic:
        topic.ensure()
        yield topic


@pytest.fixture
def sink(topic):
    with closing(KafkaSink(topic.servers)) as sink:
        yield sink


def delivery(wide, nodes=("n1",)):
    payload = message(wire_readings(wide))
    return sort_messages(Message(f"orchard/v1/farm/{n}/readings", payload) for n in nodes).delivery


def ingest(directory, topic, influx=None):
    return Pipeline(directory, kafka=topic.servers, influx=influx, only="ingest")


def lag(topic):
    return sum(offsets.lag for offsets in topic.offsets().values())


def wait_for_no_lag(topic):
    wait_until(lambda: not lag(topic), "the consumers", every_s=0.1)


def test_every_partition_is_read_as_a_second_consumer_joins_and_leaves(
    tmp_path, topic, sink, own_influx
):
    nodes = [f"n{number}" for number in range(16)]
    with ingest(tmp_path, topic, own_influx) as first:
        sink.deliver(delivery(WIDE[:200], nodes))
        wait_for_no_lag(topic)
        with ingest(tmp_path, topic, own_influx) as second:
            while not second.monitor.consumer.readings:
                sink.deliver(delivery(WIDE[199:200], nodes))
                wait_for_no_lag(topic)
            sink.deliver(delivery(WIDE[200:400], nodes))
            wait_for_no_lag(topic)
        sink.deliver(delivery(WIDE[400:], nodes))
        wait_for_no_lag(topic)
        assert all(offsets.end for offsets in topic.offsets().values())
        for node in nodes:
            assert_holds(first.store, node, WIDE)
        assert b'orchard_kafka_lag_records{partition="7"}' in first.metrics()


def test_a_failed_commit_on_a_quiet_topic_changes_nothing(tmp_path, topic, sink, monkeypatch):
    commit, faults = KafkaConsumer.commit, [CommitFailedError()]

    def failing_once(*arguments, **options):
        if faults:
            raise faults.pop()
        commit(*arguments, **options)

    monkeypatch.setattr(KafkaConsumer, "commit", failing_once)
    sink.deliver(delivery(WIDE))
    with ingest(tmp_path, topic) as pipeline:
        wait_for_no_lag(topic)
        assert not faults
        assert_holds(pipeline.store, "n1", WIDE)
        wait_until(lambda: pipeline.health()["ok"])


def test_offsets_that_a_transaction_skips_do_not_stall_the_consumer(tmp_path, topic):
    producer = KafkaProducer(**topic.client_settings, transactional_id=topic.name)
    producer.init_transactions()
    for halves in ((WIDE[:100], WIDE[100:200]), (WIDE[200:300], WIDE[300:])):
        producer.begin_transaction()
        for wide in halves:
            ((_, value),) = records.encode(delivery(wide), 1)
            producer.send(topic.name, value, partition=0)
        producer.commit_transaction()
    producer.close()
    with ingest(tmp_path, topic) as pipeline:
        wait_until(lambda: topic.offsets()[0].committed == 6)  # Records at 0, 1, 3 and 4.
        assert_holds(pipeline.store, "n1", WIDE)


def test_a_foreign_record_is_set_aside_and_the_next_is_stored(tmp_path, topic, sink):
    with KafkaProducer(**topic.client_settings) as producer:
        for partition in topic.offsets():
            producer.send(topic.name, b"not ours", partition=partition).get(30)
    sink.deliver(delivery(WIDE))
    with ingest(tmp_path, topic) as pipeline:
        wait_for_no_lag(topic)
        assert_holds(pipeline.store, "n1", WIDE)
        (entry,) = pipeline.monitor.set_aside.entries()
        assert (entry.topic, entry.size_bytes) == (f"kafka:{topic.name}", 8)


class Gate(ThreadingHTTPServer):
    """Stands before InfluxDB, and answers writes with `status` unless that is None."""

    def __init__(self, url):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(request):
                body = request.rfile.read(int(request.headers["Content-Length"]))
                status, text = self.status, b""
                if not (status and request.path.startswith("/write")):
                    headers = {"Content-Type": request.headers["Content-Type"]}
                    passed = urllib.request.Request(url + request.path, body, headers)
                    with urllib.request.urlopen(passed) as answer:
                        status, text = answer.status, answer.read()
                request.send_response_only(status)
                request.end_headers()
                request.wfile.write(text)

        super().__init__(("127.0.0.1", 0), Handler)
        self.status, self.url = None, f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


def test_offsets_move_only_once_influxdb_has_said_204(tmp_path, topic, sink, own_influx):
    Influx(own_influx).create_database()
    with Gate(own_influx) as gate, ingest(tmp_path, topic, gate.url) as pipeline:
        gate.status = 401
        sink.deliver(delivery(WIDE))
        for gate.status in (401, 503):
            failures = pipeline.monitor.hops()["store"].failures
            wait_until(lambda n=failures: pipeline.monitor.hops()["store"].failures > n + 2)
            assert str(gate.status) in pipeline.health()["hops"]["store"].replace(gate.url, "")
            assert lag(topic) == 1
        gate.status = None
        wait_for_no_lag(topic)
        assert_holds(pipeline.store, "n1", WIDE)
        gate.shutdown()
