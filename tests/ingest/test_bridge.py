"""The ways in which MQTT brokers and clients are known to lose messages, on real Mosquitto."""

import pytest

from orchard_core.errors import ServerError
from orchard_ingest.pipeline import Pipeline
from orchard_ingest.stream import bridge, inbox, messages, progress, set_aside, subscriber
from orchard_ingest.stream.set_aside import SetAside, Unusable
from tests.services import InfluxServer, Mosquitto, free_port, wait_until
from tests.services.proxy import Proxy
from tests.services.sender import Sender
from tests.stream_data import assert_holds, holds, message, weather, wire_readings

WIDE = weather(100, faulty=False)
READINGS = wire_readings(WIDE)


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path) as server:
        yield server


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(progress, "STALLED_AFTER_S", 1.5)
    monkeypatch.setattr(progress, "CHECK_EVERY_S", 0.2)


def subscribe_and_leave(directory, url):
    with Pipeline(directory, url) as pipeline:
        wait_until(lambda: pipeline.health()["ok"])


def test_more_messages_than_the_broker_queues_all_arrive_in_the_end(tmp_path, broker):
    wide = weather(3000, faulty=False)
    readings = wire_readings(wide)
    subscribe_and_leave(tmp_path, broker.url)
    with Sender(broker.url) as sender:
        sender.send("n1", readings, size=1)
        sender.last.wait_for_publish(60)
        with Pipeline(tmp_path, broker.url) as pipeline:
            wait_until(lambda: len(sender.receipted("n1")) >= 1000)
            assert len(sender.receipted("n1")) < 3000  # The broker dropped the rest, silently.
            sender.deliver("n1", readings)
            assert_holds(pipeline.store, "n1", wide)


def test_the_broker_keeps_messages_while_the_bridge_restarts(tmp_path, broker):
    subscribe_and_leave(tmp_path, broker.url)
    with Sender(broker.url) as sender:
        sender.send("n1", READINGS, size=1)
        sender.last.wait_for_publish(60)
    with Pipeline(tmp_path, broker.url) as pipeline:
        wait_until(lambda: holds(pipeline.store, "n1", WIDE))


def test_what_a_crashed_broker_acknowledged_has_no_receipt_and_comes_again(tmp_path, broker):
    subscribe_and_leave(tmp_path, broker.url)
    with Sender(broker.url) as sender:
        sender.send("n1", READINGS, size=1)
        sender.last.wait_for_publish(60)
        broker.kill()
        broker.start()
        with Pipeline(tmp_path, broker.url) as pipeline:
            assert (sender.receipted("n1"), pipeline.store.nodes()) == (set(), [])
            sender.deliver("n1", READINGS)
            assert_holds(pipeline.store, "n1", WIDE)


def test_the_bridge_subscribes_again_when_the_broker_forgets_it(tmp_path, broker):
    with Pipeline(tmp_path, broker.url) as pipeline:
        broker.kill()
        wait_until(lambda: "can't be reached" in pipeline.health()["hops"]["mqtt"])
        broker.start()
        with Sender(broker.url) as sender:
            sender.deliver("n1", READINGS)
        assert_holds(pipeline.store, "n1", WIDE)
        assert pipeline.health()["ok"]


def test_a_broker_that_accepts_us_but_delivers_nothing_is_not_healthy(
    tmp_path, impatient, monkeypatch
):
    monkeypatch.setattr("orchard_ingest.pipeline.START_WAIT_S", 0)
    (tmp_path / "acl").write_text("topic write #\n")
    settings = ["allow_anonymous true", f"acl_file {tmp_path / 'acl'}"]
    with Mosquitto(tmp_path, settings) as broker, Pipeline(tmp_path, broker.url) as pipeline:
        wait_until(lambda: "delivers nothing" in pipeline.health()["hops"]["mqtt"])
        assert not pipeline.health()["ok"]


def test_an_exception_in_a_callback_does_not_end_the_bridge(
    tmp_path, broker, impatient, monkeypatch
):
    on_connect, faults = subscriber.Subscriber._on_connect, [RuntimeError("once")]

    def failing_once(*arguments):
        if faults:
            raise faults.pop()
        on_connect(*arguments)

    monkeypatch.setattr(subscriber.Subscriber, "_on_connect", failing_once)
    with Pipeline(tmp_path, broker.url) as pipeline, Sender(broker.url) as sender:
        sender.deliver("n1", READINGS)
        assert_holds(pipeline.store, "n1", WIDE)


@pytest.mark.parametrize("embedded", [False, True])
def test_a_good_message_follows_two_thousand_bad_ones(tmp_path, broker, embedded, caplog):
    with (
        Pipeline(tmp_path, None if embedded else broker.url, listen="127.0.0.1:0") as pipeline,
        Sender(pipeline.mqtt_url) as sender,
    ):
        for count in range(500, 2001, 500):
            for number in range(count - 500, count):
                sender.publish("n1", b"\xff\xfe not UTF-8 %d" % number)
            wait_until(lambda count=count: len(pipeline.monitor.set_aside) == count)
        sender.deliver("n1", READINGS)
        assert_holds(pipeline.store, "n1", WIDE)
        assert b"orchard_set_aside_messages 2000.0" in pipeline.metrics()
    assert "'orchard/v1/farm/n1/readings': not JSON" in caplog.text
    assert len(caplog.records) < 40


def test_twenty_cut_connections_lose_nothing(tmp_path, broker):
    with (
        Proxy(broker.port) as link,
        Pipeline(tmp_path, f"mqtt://127.0.0.1:{link.port}") as pipeline,
        Sender(broker.url) as sender,
    ):
        pipeline.monitor.bridge.subscriber._client.reconnect_delay_set(0.05, 0.05)
        for first in range(0, 100, 5):
            sender.send("n1", READINGS[first : first + 5], size=1)
            link.cut()
            sender.deliver("n1", READINGS[: first + 5], resend_s=0.3)
        assert_holds(pipeline.store, "n1", WIDE)


def test_while_the_store_is_down_there_is_no_receipt_and_memory_is_bounded(
    tmp_path, broker, monkeypatch
):
    monkeypatch.setattr(inbox, "LIMIT_BYTES", 5000)
    with (
        InfluxServer(tmp_path) as influx,
        Pipeline(tmp_path, broker.url, influx=influx.url) as pipeline,
        Sender(broker.url) as sender,
    ):
        influx.kill()
        sender.send("n1", READINGS[:1])
        wait_until(lambda: influx.url in pipeline.health()["hops"]["store"])
        sender.send("n1", READINGS, size=1)
        wait_until(lambda: pipeline.monitor.bridge.inbox.dropped >= 90)
        assert (sender.receipted("n1"), pipeline.health()["hops"]["mqtt"]) == (set(), "ok")
        influx.start()
        sender.deliver("n1", READINGS)
        assert_holds(pipeline.store, "n1", WIDE)


def test_a_fault_of_ours_in_one_message_sets_only_that_one_aside(tmp_path, broker, monkeypatch):
    def sort_or_crash(batch):
        return (
            1 / 0
            if any(each.payload == b"boom" for each in batch)
            else messages.sort_messages(batch)
        )

    monkeypatch.setattr(bridge, "sort_messages", sort_or_crash)
    with Pipeline(tmp_path, broker.url) as pipeline, Sender(broker.url) as sender:
        for payload in (message(READINGS[:50]), b"boom", message(READINGS[50:])):
            sender.publish("n1", payload)
        wait_until(lambda: len(sender.receipted("n1")) == 100)
        assert len(pipeline.monitor.set_aside) == 1


def test_set_aside_keeps_a_repeat_once_and_drops_the_oldest_when_full(tmp_path, monkeypatch):
    monkeypatch.setattr(set_aside, "LIMIT_BYTES", 300_000)
    kept = SetAside(tmp_path)
    for number in [0, 0, 1]:
        kept.keep([Unusable("topic", bytes([number]) * 50_000, "reason")])
    assert len(kept) == 2
    for number in range(2, 20):
        kept.keep([Unusable("topic", bytes([number]) * 50_000, "reason")])
    firsts = [kept.get(entry.id).payload[0] for entry in kept.entries()]
    assert firsts == list(range(firsts[0], 20)) and 4 <= len(firsts) <= 7


def test_a_taken_port_is_named(tmp_path, broker):
    taken = Pipeline(tmp_path, listen=f"127.0.0.1:{broker.port}")
    with pytest.raises(ServerError, match=f"can't listen on 127.0.0.1:{broker.port}"), taken:
        pass


def test_an_unreachable_broker_is_named_once(tmp_path, caplog):
    url = f"mqtt://127.0.0.1:{free_port()}"
    with Pipeline(tmp_path, url) as pipeline:
        wait_until(lambda: pipeline.monitor.hops()["mqtt"].failures >= 2)
    assert caplog.messages == [f"The MQTT broker at {url} can't be reached. Trying again."]
