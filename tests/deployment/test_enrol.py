"""Enrolled nodes on the shipped Mosquitto set-up and on the embedded broker, both over TLS."""

import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import ClassVar, NamedTuple

import pytest

from orchard_core import mqtt
from orchard_core.mqtt import Login
from orchard_edge_node.cli import main as orchard_node
from orchard_ingest.access.credentials import Credentials
from orchard_ingest.pipeline import Pipeline
from orchard_ingest.stream import broker as embedded
from tests.edge_node.parts import node_process
from tests.services import Process, free_port, wait_until
from tests.services.process import find_program

INFRA = Path(__file__).parents[2] / "infra"
ROOT = "orchard/v1"


class Site(NamedTuple):
    directory: Path
    node_url: str
    server_url: str
    server_login: Login | None


class Peer:
    """A plain MQTT client."""

    opened: ClassVar[list] = []

    def __init__(self, url, login, client_id="", will_topic=None):
        self.answer, self.heard, self.dropped = None, [], False
        self.client = mqtt.new_client(mqtt.parse_url(url), client_id, login=login)
        self.client.on_connect = lambda _c, _u, _f, reason, _p: setattr(self, "answer", reason)
        self.client.on_message = lambda _c, _u, message: self.heard.append(message.topic)
        self.client.on_disconnect = lambda *_: setattr(self, "dropped", True)
        if will_topic:
            self.client.will_set(will_topic, "{}", 1)
        self.client.reconnect()
        self.opened.append(self.client.socket())
        self.wait_for(lambda: self.answer is not None or self.dropped)
        self.admitted = self.answer is not None and not self.answer.is_failure

    def wait_for(self, condition):
        wait_until(lambda: (self.client.loop(0.01), condition())[1], every_s=0)

    def subscribe(self, topic):
        granted = []
        self.client.on_subscribe = lambda *_: granted.append(True)
        self.client.subscribe(topic, 1)
        self.wait_for(lambda: granted)

    def publish(self, topic, retain=False):
        sent = self.client.publish(topic, "{}", 1, retain)
        self.wait_for(lambda: self.dropped or sent.is_published())


def variables(lines):
    return dict(line.split("=", 1) for line in lines.splitlines())


def login_in(lines):
    return Login(*variables(lines).values())


@pytest.fixture
def certified(tmp_path, monkeypatch):
    find_program("openssl", "apt install openssl")
    subprocess.run(["sh", INFRA / "make-certificate.sh", tmp_path, "127.0.0.1"], check=True)
    monkeypatch.setenv("ORCHARD_MQTT_CA_FILE", str(tmp_path / "mqtt/ca.crt"))
    return tmp_path


@pytest.fixture
def serve(certified, orchard, monkeypatch, request):
    """Starts the broker, and optionally the rest of the stream behind it."""
    stack = ExitStack()

    def on_mosquitto(pipeline):
        find_program("mosquitto", "apt install mosquitto")
        orchard("enrol", "--server", "--dir", certified)
        ports = free_port(), free_port()
        listeners = {
            "NODE_LISTENER": f"{ports[0]} 127.0.0.1",
            "SERVER_LISTENER": f"{ports[1]} 127.0.0.1",
        }
        command = ["sh", INFRA / "mosquitto/run.sh", certified]
        stack.enter_context(Process(command, certified / "mosquitto.log", ports[0], listeners))
        lines = (certified / "mqtt/server.env").read_text()
        urls = f"mqtts://127.0.0.1:{ports[0]}", f"mqtt://127.0.0.1:{ports[1]}"
        site = Site(certified, *urls, login_in(lines))
        if not pipeline:
            return site
        with monkeypatch.context() as patch:
            for name, value in variables(lines).items():
                patch.setenv(name, value)
            return site, stack.enter_context(Pipeline(certified, mqtt=site.server_url))

    def on_embedded(pipeline):
        monkeypatch.setenv("ORCHARD_MQTT_CERT_FILE", str(certified / "mqtt/server.crt"))
        monkeypatch.setenv("ORCHARD_MQTT_KEY_FILE", str(certified / "mqtt/server.key"))
        monkeypatch.setattr(embedded, "_is_loopback", lambda _host: False)  # As if on the LAN.
        if pipeline:
            running = stack.enter_context(Pipeline(certified, listen="127.0.0.1:0"))
            return Site(certified, running.mqtt_url, "", None), running
        broker = stack.enter_context(embedded.EmbeddedBroker(certified, "127.0.0.1:0"))
        return Site(certified, str(broker.address), str(broker.bridge_address), None)

    with stack:
        start = {"mosquitto": on_mosquitto, "embedded": on_embedded}[request.param]
        yield lambda pipeline=False: start(pipeline)
        while Peer.opened:
            Peer.opened.pop().close()


on_both_brokers = pytest.mark.parametrize("serve", ["mosquitto", "embedded"], indirect=True)


@pytest.fixture
def row7(orchard, tmp_path):
    return login_in(orchard("enrol", "row7", "--site", "home", "--dir", tmp_path).stdout)


def listening_server(site):
    server = Peer(site.server_url, site.server_login, "bridge")
    server.subscribe(f"{ROOT}/#")
    return server


@on_both_brokers
def test_nobody_gets_in_without_the_right_password(serve, row7):
    url = serve().node_url
    wrong = [None, Login("home/row7", "guess"), Login("home/row7", None), Login("x", row7.password)]
    assert [Peer(url, login).admitted for login in [*wrong, row7]] == [False] * 4 + [True]


@on_both_brokers
def test_a_node_writes_and_reads_only_its_own_topics(serve, row7):
    site = serve()
    server = listening_server(site)
    server.publish(f"{ROOT}/home/row8/health", retain=True)
    node = Peer(site.node_url, row7)
    for topic in ("#", f"{ROOT}/#", f"{ROOT}/home/+/receipt", f"{ROOT}/home/row7/receipt"):
        node.subscribe(topic)
    server.wait_for(lambda: server.heard)
    server.heard.clear()

    own = ["home/row7/health", "home/row7/readings"]
    for topic in ["home/row8/readings", "away/row7/readings", "home/row7/receipt", *own]:
        node.publish(f"{ROOT}/{topic}")
    server.wait_for(lambda: f"{ROOT}/{own[-1]}" in server.heard)
    assert server.heard == [f"{ROOT}/{topic}" for topic in own]

    for name in ("row8", "row7"):
        server.publish(f"{ROOT}/home/{name}/receipt")
    node.wait_for(lambda: f"{ROOT}/home/row7/receipt" in node.heard)
    assert set(node.heard) == {f"{ROOT}/home/row7/receipt"}


@on_both_brokers
def test_a_borrowed_client_id_or_will_topic_disturbs_nobody(serve, row7):
    site = serve()
    server = listening_server(site)
    assert not Peer(site.node_url, Login("home/row7", "guess"), "bridge").admitted
    misnamed = Peer(site.node_url, row7, will_topic=f"{ROOT}/home/row8/health")
    if misnamed.admitted:
        misnamed.client.socket().close()
    Peer(site.node_url, row7, "bridge").publish(f"{ROOT}/home/row7/readings")
    server.wait_for(lambda: server.heard or server.dropped)
    assert (server.heard, server.dropped) == ([f"{ROOT}/home/row7/readings"], False)


@on_both_brokers
def test_a_node_that_comes_back_is_not_called_offline_by_its_old_connection(serve, row7):
    site, health = serve(), f"{ROOT}/home/row7/health"
    server = listening_server(site)
    stale = Peer(site.node_url, row7, "node", will_topic=health)
    fresh = Peer(site.node_url, row7, "node", will_topic=health)
    stale.wait_for(lambda: stale.dropped)
    fresh.publish(f"{ROOT}/home/row7/readings")
    server.wait_for(lambda: f"{ROOT}/home/row7/readings" in server.heard)
    assert server.heard[-1].endswith("readings") and not fresh.dropped


@on_both_brokers
def test_enrolling_and_revoking_need_no_restart(serve, row7, orchard):
    site = serve()
    server, revoked = listening_server(site), Peer(site.node_url, row7)
    orchard("enrol", "home/row7", "--revoke", "--dir", site.directory)
    row8 = login_in(orchard("enrol", "home/row8", "--dir", site.directory).stdout)
    wait_until(lambda: Peer(site.node_url, row8).admitted, every_s=0.2)
    assert not Peer(site.node_url, row7).admitted
    revoked.publish(f"{ROOT}/home/row7/readings")
    Peer(site.node_url, row8).publish(f"{ROOT}/home/row8/readings")
    server.wait_for(lambda: server.heard)
    assert server.heard == [f"{ROOT}/home/row8/readings"]


@on_both_brokers
def test_the_printed_lines_are_all_that_a_node_needs(serve, orchard, tmp_path):
    environment = variables(orchard("enrol", "home/row7", "--dir", tmp_path).stdout)
    site, pipeline = serve(pipeline=True)
    with node_process(tmp_path / "node", site.node_url, environment=environment) as node:
        wait_until(lambda: pipeline.store.nodes() and pipeline.store.health())
        assert node.stop() == 0
    assert [span.name for span in pipeline.store.nodes()] == ["row7"]
    password = environment["ORCHARD_MQTT_PASSWORD"].encode()
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and password in p.read_bytes()]


@on_both_brokers
def test_check_names_a_wrong_password_or_certificate(serve, row7, tmp_path, monkeypatch, capsys):
    url = serve().node_url

    def broker_line(password, address=url):
        monkeypatch.setenv("ORCHARD_MQTT_USERNAME", row7.username)
        monkeypatch.setenv("ORCHARD_MQTT_PASSWORD", password)
        orchard_node(["check", "--dir", str(tmp_path / "node"), "--simulate", "--mqtt", address])
        return capsys.readouterr().out.splitlines()[-1]

    assert "carries messages of home/row7" in broker_line(row7.password)
    assert "refuses this node" in broker_line("guess")
    assert "mqtt:// against mqtts://" in broker_line("guess", url.replace("mqtts", "mqtt"))
    assert "not valid for 'localhost'" in broker_line(
        "guess", url.replace("127.0.0.1", "localhost")
    )
    monkeypatch.delenv("ORCHARD_MQTT_CA_FILE")
    assert "certificate verify failed" in broker_line(row7.password)


def test_on_loopback_the_embedded_broker_is_open_but_still_checks_an_enrolled_name(tmp_path, row7):
    with embedded.EmbeddedBroker(tmp_path, "127.0.0.1:0") as broker:
        logins = [None, row7, Login(row7.username, "guess")]
        assert [Peer(str(broker.address), one).admitted for one in logins] == [True, True, False]


def test_a_working_node_is_not_locked_out_by_accident(orchard, tmp_path, row7):
    assert "--replace" in orchard("enrol", "home/row7", "--dir", tmp_path, exit_code=2).stderr
    (tmp_path / "out").mkdir()
    (tmp_path / "out/home").touch()  # The new password can't be handed over.
    options = ["--replace", "--dir", tmp_path]
    orchard("enrol", "home/row7", *options, "--output", tmp_path / "out", exit_code=1)
    assert Credentials(tmp_path).verify(row7)
    new = login_in(orchard("enrol", "home/row7", *options).stdout)
    assert [Credentials(tmp_path).verify(login) for login in (row7, new)] == [False, True]


def test_many_nodes_at_once_and_side_by_side(orchard, tmp_path):
    result = orchard("enrol", "a", "Süd-2", "--dir", tmp_path, "--output", tmp_path / "out")
    assert result.stdout == ""
    for path in (tmp_path / "out/orchard/Süd-2.env", tmp_path / "mqtt/passwords"):
        assert path.stat().st_mode & 0o077 == 0

    def enrol(name):
        with Credentials(tmp_path).enrolling([f"home/{name}"]):
            pass

    threads = [threading.Thread(target=enrol, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    listed = orchard("enrol", "--list", "--dir", tmp_path).stdout.split()
    assert listed == ["home/0", "home/1", "home/2", "home/3", "orchard/Süd-2", "orchard/a"]


@pytest.mark.parametrize("name", ["", "a b", "#", "+", "a/b/c", "..", "a:b", "a\n", "x" * 65])
def test_a_name_that_would_break_a_topic_or_a_file_is_refused(orchard, tmp_path, name):
    assert "can't name" in orchard("enrol", name, "--dir", tmp_path, exit_code=2).stderr
    assert not list(tmp_path.iterdir())
