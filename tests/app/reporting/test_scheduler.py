"""Reports and alerts, delivered to a real SMTP server and a webhook on loopback."""

import email
import email.policy
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from aiosmtpd.controller import Controller

from orchard_app.reports.archive import list_reports
from orchard_app.risk import RiskBoard
from orchard_app.schedule.ledger import note_import
from orchard_app.schedule.scheduler import Scheduler
from orchard_core.errors import ServerError, UsageError
from orchard_ingest.stores import open_store
from tests.app.reporting.parts import DAY, HOUR, NOW, add, diseased, settings_in, weather
from tests.services.process import free_port, wait_until

ORCHARD = """
timezone = "UTC"
blocks = [{name = "North <b>", nodes = ["n1"], stages = {full_bloom = 2025-05-10}}]
schedules = [{name = "daily", every = "day", at = "10:00"}]
"""


@pytest.fixture
def webhook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if server.status == 200:
                server.received.append(body)
            self.send_response(server.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.status = [], 200
        server.url = f"json://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


class Mailbox(list):
    async def handle_DATA(self, _server, _session, envelope):
        self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def start(directory, store, **recipients):
    """A scheduler as `orchard serve` makes it at each start."""
    entries = ", ".join(f'{{name = "{name}", url = "{url}"}}' for name, url in recipients.items())
    settings = settings_in(directory, f"{ORCHARD}recipients = [{entries}]")
    return Scheduler(directory, settings, RiskBoard(settings, store))


def alerts_at(scheduler, webhook, *times):
    webhook.received.clear()
    for now in times:
        scheduler.raise_alerts(now)
        scheduler.courier.deliver(now)
    return [message["title"] for message in webhook.received]


def test_a_report_outlasts_a_mail_outage_and_restarts_and_comes_once(tmp_path, store, webhook):
    mailbox, port = Mailbox(), free_port()
    mail = f"mailto://127.0.0.1:{port}?from=orchard@example.org&to=me@example.org"

    def restart_at(now):
        scheduler = start(tmp_path, store, mail=mail, chat=webhook.url)
        scheduler.write_due_reports(now)
        scheduler.courier.deliver(now)

    restart_at(NOW)
    restart_at(NOW + 2 * HOUR)
    assert (len(webhook.received), len(mailbox)) == (1, 0)
    smtp = Controller(mailbox, hostname="127.0.0.1", port=port, ready_timeout=30)
    smtp.start()
    try:
        for now in (NOW + 3 * HOUR, NOW, NOW + 4 * HOUR):
            restart_at(now)
    finally:
        smtp.stop()
    (message,), (files,) = mailbox, list_reports(tmp_path)
    assert (message["Subject"], len(webhook.received)) == ("Orchard: daily report", 1)
    attached = {part.get_filename(): part.get_content() for part in message.iter_attachments()}
    assert list(attached) == [files.pdf.name, files.csv.name, files.html.name]
    assert attached[files.pdf.name] == files.pdf.read_bytes()
    assert "North <b>: Node n1 is silent" in message.get_body(("plain",)).get_content()


def test_a_report_waits_an_hour_for_influxdb_then_goes_without(tmp_path):
    with open_store(tmp_path, f"http://127.0.0.1:{free_port()}") as store:
        scheduler = start(tmp_path, store)
        scheduler.write_due_reports(NOW)
        with pytest.raises(ServerError, match="waits"):
            scheduler.write_due_reports(NOW + 1.5 * HOUR)
        assert not list_reports(tmp_path)
        scheduler.write_due_reports(NOW + 2 * HOUR)
    assert "no weather" in list_reports(tmp_path)[0].html.read_text("utf-8")


def test_an_infection_alerts_once_however_it_grows(tmp_path, store, webhook):
    wide = weather(NOW + 4 * HOUR, rain_from=NOW - 9 * HOUR)
    store.add_frame("n1", wide.loc[NOW - 8 * HOUR : NOW])
    assert alerts_at(start(tmp_path, store, chat=webhook.url), webhook, NOW, NOW) == [
        "Orchard: scab infection (North <b>)"
    ]
    assert "Lesions are due" in webhook.received[0]["message"]
    store.add_frame("n1", wide)
    later = alerts_at(start(tmp_path, store, chat=webhook.url), webhook, NOW + 4 * HOUR)
    assert not any("scab" in title for title in later)


def test_a_refused_alert_is_retried_after_a_pause(tmp_path, store, webhook):
    wide = weather()
    wide["air_temp_c"] -= 16
    store.add_frame("n1", wide.loc[NOW - DAY :])
    scheduler = start(tmp_path, store, chat=webhook.url)
    webhook.status = 503
    assert alerts_at(scheduler, webhook, NOW) == []
    webhook.status = 200
    assert alerts_at(scheduler, webhook, NOW) == []
    assert alerts_at(scheduler, webhook, NOW + HOUR / 60) == ["Orchard: frost (North <b>)"]


def test_each_silence_alerts_once_but_not_before_nodes_could_reconnect(tmp_path, store, webhook):
    store.add_frame("n1", weather())
    scheduler = start(tmp_path, store, chat=webhook.url)
    assert alerts_at(scheduler, webhook, NOW + 5 * HOUR) == []
    silent = ["Orchard: silent node (n1)"]
    assert alerts_at(scheduler, webhook, NOW + 6 * HOUR, NOW + 9 * HOUR) == silent
    store.add_frame("n1", weather(NOW + DAY).loc[NOW:])
    assert alerts_at(scheduler, webhook, NOW + DAY, NOW + 2 * DAY) == silent


@pytest.mark.parametrize("is_imported", [True, False])
def test_history_alerts_nobody(tmp_path, store, webhook, is_imported):
    end = NOW if is_imported else NOW - 60 * DAY
    wide = weather(end, rain_from=end - 20 * HOUR)
    if is_imported:
        note_import(tmp_path, "n1", wide.index[0], wide.index[-1])
    store.add_frame("n1", wide)
    scheduler = start(tmp_path, store, chat=webhook.url)
    assert alerts_at(scheduler, webhook, NOW, NOW + 6 * HOUR) == []


def test_severity_alerts_each_time_it_crosses_the_threshold(tmp_path, records, store, webhook):
    scheduler = start(tmp_path, store, chat=webhook.url)
    add(records, "old", diseased(50), block="Past", time=NOW - 30 * DAY)
    counts = []
    for week, severity_pct in enumerate((5, 12, 20, 4, 15)):
        now = NOW + 7 * week * DAY
        add(records, f"{week}", diseased(severity_pct), time=now)
        counts.append(len(alerts_at(scheduler, webhook, now, now + HOUR)))
    assert counts == [0, 1, 0, 0, 1]


def test_secrets_come_from_the_environment_and_are_never_logged(
    tmp_path, store, monkeypatch, caplog
):
    with pytest.raises(UsageError, match="'mail': url needs MAIL_PASSWORD"):
        start(tmp_path, store, mail="mailto://me:${MAIL_PASSWORD}@127.0.0.1")
    monkeypatch.setenv("MAIL_PASSWORD", "hunter2")
    for url in ("nothing://me:${MAIL_PASSWORD}@127.0.0.1", "me:${MAIL_PASSWORD}@127.0.0.1"):
        with pytest.raises(UsageError, match="no Apprise URL") as caught:
            start(tmp_path, store, mail=url)
        assert "hunter2" not in caplog.text + str(caught.value)


def test_in_the_background_it_alerts_and_stops(tmp_path, records, store, webhook, monkeypatch):
    monkeypatch.setattr("orchard_app.schedule.scheduler.CHECK_EVERY_S", 0.1)
    add(records, "a", diseased(30), time=datetime.now(UTC))
    threads = threading.active_count()
    with start(tmp_path, store, chat=webhook.url):
        wait_until(lambda: webhook.received)
    assert "Mean severity is 30 %" in webhook.received[0]["message"]
    wait_until(lambda: threading.active_count() <= threads)
