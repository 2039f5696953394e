import re
import subprocess
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from dbt_project import BIN
from fincrime_graph.workbench import credentials, signins
from fincrime_graph.workbench.credentials import Credentials
from fincrime_graph.workbench.visits import Proxy, Visiting
from workbench_support import PASSWORD, api_client, bearer, browser_page, chromium, serving

OUR_PAGE = {"X-Requested-With": "test"}
OPEN = {"/api/sign-in", "/api/sign-in/link", "/api/sign-out"}
SECRET = "s" * 32


@pytest.fixture(scope="module")
def running(demo):
    with api_client(demo, proxy=Proxy("X-User", SECRET)) as client:
        yield client


@pytest.fixture
def client(running):
    running.cookies.clear()
    return running


def sign_in(client, user, password=PASSWORD):
    return client.post("/api/sign-in", json={"user": user, "password": password}, headers=OUR_PAGE)


def test_the_first_link_signs_in_once_and_a_password_does_after_it(demo):
    with serving(demo) as (url, server), chromium() as browser, browser_page(browser, url) as page:
        server.stdout.readline()
        link = server.stdout.readline().strip()
        # The page's first question of who is signed in is answered only after the link has done so.
        held, sign_out = [], page.get_by_role("button", name="Sign out")
        page.route("**/api/me", lambda route: route.continue_() if held else held.append(route))
        page.goto(link)
        sign_out.wait_for()
        held[0].fulfill(status=401, json={"detail": "Sign in."})
        page.wait_for_timeout(200)
        assert sign_out.count()
        sign_out.click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
        page.goto(link)
        expect(page.get_by_role("alert")).to_contain_text("was used")
        command = [BIN / "fcg", "user", "password", "Analyst"]
        subprocess.run(command, input=f"{PASSWORD}\r\n", text=True, env=demo.env, check=True)
        page.get_by_label("User").fill("analyst")
        page.get_by_label("Password").fill(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_role("navigation")).to_contain_text("2024-01-03")


def test_every_endpoint_needs_a_sign_in(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert paths.keys() > OPEN
    for path in paths.keys() - OPEN:
        for method in paths[path]:
            for headers in (OUR_PAGE, {"Authorization": "Bearer fcg_guess"}, {"X-User": "admin"}):
                response = client.request(method, re.sub(r"{.*?}", "1", path), headers=headers)
                assert response.status_code == 401, (method, path)


def test_no_secret_is_stored_and_revoking_ends_them_all(demo, client):
    stored = Credentials(demo.warehouse)
    stored.set_password("admin", PASSWORD)
    headers = bearer(demo, "admin")
    cookie = sign_in(client, " ADMIN").headers["set-cookie"].lower()
    assert "httponly" in cookie and "samesite=strict" in cookie
    assert client.get("/api/me").json()["user"] == "admin"
    assert client.get("/api/me", headers=headers).status_code == 200
    held = b"".join(path.read_bytes() for path in demo.warehouse.glob("ledger/*"))
    assert PASSWORD.encode() not in held and headers["Authorization"][7:].encode() not in held
    stored.revoke("admin")
    refused = [client.get("/api/me"), client.get("/api/me", headers=headers), sign_in(client, "admin")]
    assert [response.status_code for response in refused] == [401] * 3


def test_tokens_and_sign_ins_expire(demo, client, monkeypatch):
    headers = bearer(demo, "admin")
    client.cookies["fcg_sign_in"] = client.app.state.workbench.sign_ins.begin("admin")
    assert client.get("/api/me").status_code == 200

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(UTC) + timedelta(days=2)

    monkeypatch.setattr(credentials, "datetime", Later)
    monkeypatch.setattr(signins, "IDLE_SECONDS", 0)
    assert client.get("/api/me", headers=headers).status_code == client.get("/api/me").status_code == 401


def test_a_token_of_a_user_who_is_not_published_opens_nothing(demo, client):
    assert client.get("/api/me", headers=bearer(demo, "gone")).status_code == 403


def test_guessing_is_stopped(demo, client, monkeypatch):
    monkeypatch.setattr(signins, "MOST_FAILURES_OF_NAME", 2)
    Credentials(demo.warehouse).set_password("guessed", PASSWORD)
    statuses = [sign_in(client, "guessed", guess).status_code for guess in ("a", "b", PASSWORD)]
    assert statuses == [401, 401, 429]


def test_another_site_cannot_use_a_sign_in(demo, client):
    Credentials(demo.warehouse).set_password("analyst", PASSWORD)
    sign_in(client, "analyst")
    body = {"password": PASSWORD, "new_password": "another long password"}
    for headers in (
        {},
        OUR_PAGE | {"Sec-Fetch-Site": "same-site"},
        {"X-User": "analyst", "X-Proxy-Secret": SECRET},
    ):
        assert client.put("/api/me/password", json=body, headers=headers).status_code == 403
    assert client.put("/api/me/password", json=body, headers=OUR_PAGE).status_code == 204
    assert client.get("/api/me").status_code == 200
    assert sign_in(client, "analyst").status_code == 401


def test_a_proxy_is_believed_with_its_secret_and_one_name(client):
    def status(secret, *names):
        headers = [("X-Proxy-Secret", secret), *(("X-User", name) for name in names)]
        return client.get("/api/me", headers=headers).status_code

    assert status(SECRET, "analyst") == 200
    assert status("other", "analyst") == status(SECRET, "admin", "analyst") == status(SECRET) == 401
    assert status(SECRET, "stranger") == 403


def test_a_large_or_odd_body_is_refused(client):
    json = OUR_PAGE | {"Content-Type": "application/json"}
    bodies = [iter([b" " * 600_000] * 2), b"[" * 100_000, b'{"user": "\\ud800", "password": NaN}', b"\xff"]
    statuses = [client.post("/api/sign-in", content=body, headers=json).status_code for body in bodies]
    assert statuses[0] == 413
    assert {*statuses[1:]} <= {400, 422}


def test_a_failure_logs_no_value(demo, caplog):
    def fail(name: str, visit: Visiting):
        with visit.reading("fail") as read:
            read.viewpoint.cursor().execute("select ?::int", [name])

    with api_client(demo) as client:
        client.app.get("/fail")(fail)
        # The pages are mounted last, and take every path.
        client.app.router.routes.insert(0, client.app.router.routes.pop())
        response = client.get("/fail", params={"name": "Oldervik"}, headers=bearer(demo, "admin"))
    assert response.status_code == 500
    assert "ConversionException" in caplog.text
    assert "Oldervik" not in response.text + "".join(
        r.message for r in caplog.records if r.levelname == "ERROR"
    )


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["serve", "--host", "0.0.0.0"], "unencrypted"),
        (["serve", "--proxy-header", "X-User"], "FCG_PROXY_SECRET"),
        (["user", "token", "nobody"], "There is no user"),
    ],
)
def test_unsafe_settings_are_refused(demo, args, message):
    assert message in demo.fcg(*args, ok=False).stderr


def test_what_a_page_asks_by_itself_keeps_no_sign_in_alive(client, monkeypatch):
    client.cookies["fcg_sign_in"] = client.app.state.workbench.sign_ins.begin("admin")
    start, statuses = signins.time.monotonic(), []
    for hours, headers in [(1.5, {}), (3, {"X-Unattended": "true"}), (4, {})]:
        monkeypatch.setattr(signins, "time", SimpleNamespace(monotonic=partial(sum, [start, hours * 3600])))
        statuses.append(client.get("/api/me", headers=headers).status_code)
    assert statuses == [200, 200, 401]
