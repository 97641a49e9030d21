"""The main flows in a real Chromium, at a phone's width and a desktop's."""

import functools
import http.server
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.services import wait_until
from tests.services.process import find_program
from tests.web.parts import leaf_jpeg

SCREENS = {
    "Phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
    "Desk": {"viewport": {"width": 1280, "height": 800}},
}
DIAGNOSED = "[data-diagnosis]"

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    chromium = find_program("chromium", "apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def screen():
    return "Phone"


@pytest.fixture
def page(browser, served, screen):
    with browser.new_context(base_url=served.url, **SCREENS[screen]) as context:
        context.set_default_timeout(60_000)
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
    assert not errors


def pick(page, *contents):
    files = [
        {"name": f"IMG_{number}.jpg", "mimeType": "image/jpeg", "buffer": content}
        for number, content in enumerate(contents)
    ]
    page.get_by_label("Pick photos or video").set_input_files(files)


def open_scout(page, block):
    page.goto(f"/scout?block={block}")
    expect(page.locator("#needs-block")).to_have_attribute("hidden", "")


def save_count(page, examined):
    if not page.get_by_label("At random").is_visible():
        page.get_by_text("Count, for incidence").click()
    page.get_by_label("At random").check()
    page.get_by_label("Number examined").fill(str(examined))
    page.get_by_role("button", name="Save the count").click()


def fits_the_screen(page, screen):
    return (
        page.evaluate("document.documentElement.scrollWidth")
        <= SCREENS[screen]["viewport"]["width"]
    )


@pytest.mark.parametrize("screen", SCREENS)
def test_the_morning_round(page, served, screen):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto("/")
    expect(page.locator(".row").first).to_contain_text("Scab infection began")
    expect(page.locator(".row", has_text="Quiet")).to_contain_text("Unknown")
    assert fits_the_screen(page, screen)
    page.get_by_role("link", name="Wet").click()
    expect(page.locator(".chart.air_temp_c")).to_contain_text("1 flagged")
    assert page.locator(".chart.air_temp_c path.bands").bounding_box()["width"] > 10
    assert fits_the_screen(page, screen)
    with page.expect_download() as download:
        page.get_by_role("link", name="Infections").click()
    assert "Wet,scab" in download.value.path().read_text()
    for link, shown in (("Nodes", "no reading for"), ("Reports", "Download everything")):
        page.get_by_role("navigation").get_by_role("link", name=link).click()
        expect(page.locator("main")).to_contain_text(shown)
        assert fits_the_screen(page, screen)
    assert all(url.startswith(served.url) for url in fetched)


@pytest.mark.parametrize("screen", SCREENS)
def test_scouting_from_photos_to_incidence(page, client, screen):
    open_scout(page, screen)
    assert page.get_by_text("Take a photo").is_visible() == (screen == "Phone")
    pick(page, leaf_jpeg(), leaf_jpeg())
    cards = page.locator(DIAGNOSED)
    expect(cards).to_have_count(2)
    expect(cards.first).to_contain_text("Horsfall-Barratt")
    expect(cards.first.locator("h2")).to_be_in_viewport()
    wait_until(lambda: cards.first.locator("img").first.evaluate("image => image.naturalWidth"))
    cards.first.get_by_role("button", name="Confirm").click()
    expect(cards.first).to_contain_text("Confirmed")
    cards.last.get_by_text("Correct", exact=True).click()
    assert fits_the_screen(page, screen)
    cards.last.get_by_role("button", name="It is healthy").click()
    expect(cards.last).to_contain_text("Corrected")
    save_count(page, 20)  # Counted last, so the photos must join the sample afterwards.
    listed = functools.partial(client.get, "/api/v1/diagnoses", params={"block": screen})
    wait_until(lambda: all(found["sample"] for found in listed().json()))
    page.get_by_role("link", name="Today").click()
    expect(page.locator(".row", has_text=screen)).to_contain_text("1 of 20")


def test_a_dropped_connection_and_a_closed_tab_lose_nothing(page, client):
    open_scout(page, "Valley")
    page.evaluate("navigator.serviceWorker.ready.then(() => true)")
    page.context.set_offline(True)
    pick(page, leaf_jpeg(), leaf_jpeg())
    save_count(page, 30)
    expect(page.locator("#outbox")).to_contain_text("3 waiting")
    page.close()
    page = page.context.new_page()
    page.goto("/scout")
    expect(page.locator(".card.waiting")).to_have_count(2)
    assert not client.get("/api/v1/diagnoses", params={"block": "Valley"}).json()
    page.context.set_offline(False)
    expect(page.locator(DIAGNOSED)).to_have_count(2)
    (visit,) = client.get("/api/v1/blocks/Valley").json()["visits"]
    assert (visit["photos"], visit["examined"] + visit["unsure_photos"]) == (2, 30)


def test_a_lost_answer_makes_no_second_record(browser, served, client):
    def lose_the_answer(route):
        route.fetch(post_data=photo)
        route.abort()

    photo = leaf_jpeg()
    with browser.new_context(base_url=served.url, service_workers="block") as context:
        page = context.new_page()
        page.route("**/api/v1/photos?*", lose_the_answer, times=1)
        open_scout(page, "Quiet")
        pick(page, photo)
        expect(page.locator("#outbox")).to_contain_text("1 waiting")
        page.reload()
        expect(page.locator(DIAGNOSED)).to_have_count(1)
    assert len(client.get("/api/v1/diagnoses", params={"block": "Quiet"}).json()) == 1


def test_a_bad_file_is_named_and_holds_up_no_other(page):
    open_scout(page, "Dry")
    pick(page, b"not a photo", leaf_jpeg())
    expect(page.locator(DIAGNOSED)).to_have_count(1)
    expect(page.locator(".card.failed")).to_contain_text("IMG_0.jpg")
    page.get_by_role("button", name="Discard").click()
    expect(page.locator(".card.failed")).to_have_count(0)


def test_a_saved_count_can_be_mended(page, client):
    sample = {"block": "Dry", "examined": 500, "affected": 0, "method": "random", "note": "Row 3"}
    saved = client.put("/api/v1/samples/typo", json=sample).json()
    page.goto("/scout?sample=typo")
    expect(page.get_by_label("Number examined")).to_have_value("500")
    save_count(page, 50)
    expect(page.locator("#sample-state")).to_contain_text("Saved: 50 examined")
    mended = client.get("/api/v1/samples/typo").json()
    assert mended | {"time": None} == saved | {"examined": 50, "time": None}


def test_logging_in_and_out(page, locked):
    page.goto(f"{locked.url}/nodes")
    for password, shown in (("wrong", "not the password"), (locked.password, "No node has been")):
        page.get_by_label("password").fill(password)
        page.get_by_role("button", name="Log in").click()
        expect(page.locator("main")).to_contain_text(shown)
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("password")).to_be_visible()


def test_another_sites_page_can_neither_read_nor_post(page, served, client, tmp_path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    reports = client.get("/api/v1/reports").json()
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    script = "([url, options]) => fetch(url, options).then((r) => r.text(), () => 'refused')"
    assert page.evaluate(script, [f"{served.url}/api/v1/blocks", {}]) == "refused"
    page.evaluate(script, [f"{served.url}/api/v1/reports", {"method": "POST", "mode": "no-cors"}])
    assert client.get("/api/v1/reports").json() == reports
