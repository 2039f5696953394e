import re
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from dbt_project import BIN
from fincrime_graph.warehouse.folder import Folder
from fincrime_graph.workbench import credentials, signins, viewpoints
from fincrime_graph.workbench.credentials import Credentials
from fincrime_graph.workbench.viewpoints import Viewpoints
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
        page.goto(link)
        page.get_by_role("button", name="Sign out").click()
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


def publish_again(root):
    folder = Folder(root)
    with folder.writing():
        with folder.reading() as manifest:
            pass
        folder.publish(manifest)
        folder.sweep()
    return folder


def test_a_new_publication_is_warmed_while_the_last_one_serves(demo, tmp_path):
    is_warming, may_finish = threading.Event(), threading.Event()

    def serial(viewpoint):
        if viewpoint.manifest.serial > first:
            is_warming.set()
            may_finish.wait(60)
        return viewpoint.manifest.serial

    def served():
        with views.of(None) as viewpoint:
            return viewpoint.kept(serial)

    root = shutil.copytree(demo.warehouse, tmp_path / "warehouse")
    views, first = Viewpoints(root), Folder(root).serial()
    with views.of(None) as held, ThreadPoolExecutor() as pool:
        assert served() == first
        folder = publish_again(root)
        catching_up = pool.submit(views.catch_up)
        assert is_warming.wait(60)
        assert served() == first
        may_finish.set()
        catching_up.result()
        assert served() == first + 1
        assert held.cursor().execute("select count(*) > 0 from graph.customer").fetchall() == [(True,)]
    folder.sweep()
    assert not folder.has_earlier_publications()


def test_users_with_other_rights_share_no_viewpoint(demo, monkeypatch):
    monkeypatch.setattr(viewpoints, "MOST_VIEWPOINTS", 1)
    views, before = Viewpoints(demo.warehouse), set(demo.warehouse.glob("tmp/*"))
    masked = "select bool_and(name = '****') from graph.customer"
    with views.following(), views.of(views.user("admin")) as one, views.of(views.user("analyst")) as other:
        assert [each.cursor().execute(masked).fetchone() for each in (one, other)] == [(False,), (True,)]
    assert not set(demo.warehouse.glob("tmp/*")) - before
