import http.client
from contextlib import closing

import pytest

from orchard_app.web.guard import MAX_BODY_BYTES, MAX_UPLOAD_BYTES
from orchard_app.web.login import WRONG_TRIES_A_MINUTE
from tests.services import wait_until

SAMPLE = {"block": "Dry", "examined": 10, "method": "picked"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
    ids=str,
)
def test_other_sites_and_names_can_neither_read_nor_write(client, headers):
    assert client.get("/api/v1/blocks", headers=headers).status_code == 403
    assert client.put("/api/v1/samples/other", json=SAMPLE, headers=headers).status_code == 403
    assert client.get("/api/v1/samples/other").status_code == 404


def test_our_own_page_and_links_from_elsewhere_get_through(client, served):
    assert client.put("/api/v1/samples/own", json=SAMPLE, headers={"Origin": served.url}).is_success
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert client.get("/", headers=link).is_success


def start_upload(served, declared_bytes):
    connection = http.client.HTTPConnection("127.0.0.1", served.port, timeout=60)
    connection.request("POST", "/api/v1/photos", b"\xff\xd8", {"Content-Length": declared_bytes})
    return closing(connection)


def test_an_oversize_upload_is_refused_before_it_is_sent(served):
    with start_upload(served, MAX_UPLOAD_BYTES + 1) as connection:
        response = connection.getresponse()
        assert (response.status, b"500 MB" in response.read()) == (413, True)


def test_a_body_of_undeclared_length_is_cut_off(client):
    response = client.put("/api/v1/samples/long", content=iter([b" " * MAX_BODY_BYTES, b"{}"]))
    assert response.status_code == 413


def test_half_an_upload_leaves_nothing(served, client):
    before, uploads = client.get("/api/v1/diagnoses").json(), served.directory / "uploads"
    with start_upload(served, 1000):
        wait_until(lambda: list(uploads.iterdir()))
    wait_until(lambda: not list(uploads.iterdir()))
    assert client.get("/api/v1/diagnoses").json() == before


def test_without_a_login_only_health_answers(locked):
    with locked.client() as client:
        assert client.get("/health").json() == {"ok": True}
        assert client.get("/nodes").headers["location"] == "/login?next=%2Fnodes"
        for path in ("/api/v1/blocks", "/api/v1/export/readings.csv", "/metrics"):
            assert client.get(path).status_code == 401
        assert client.post("/api/v1/photos", content=b"x").status_code == 401
        assert (
            client.get("/api/v1/blocks", headers={"Cookie": "orchard_login=1"}).status_code == 401
        )


def test_the_password_is_a_bearer_token_under_any_host_name(locked):
    headers = {"Authorization": f"Bearer {locked.password}".encode(), "Host": "orchard.example"}
    with locked.client(headers=headers) as client:
        assert client.get("/api/v1/blocks").json() == []


def test_a_login_never_leads_to_another_site(locked):
    with locked.client() as client:
        response = client.post("/login?next=//other.example", data={"password": locked.password})
    assert response.headers["location"] == "/other.example"
    assert "HttpOnly" in response.headers["set-cookie"]


def test_guessing_is_slowed(locked):
    with locked.client(headers={"X-Forwarded-For": "192.0.2.7"}) as client:
        tries = range(WRONG_TRIES_A_MINUTE + 1)
        statuses = [client.post("/login", data={"password": "no"}).status_code for _ in tries]
    assert statuses == [401] * WRONG_TRIES_A_MINUTE + [429]
