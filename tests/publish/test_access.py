"""The listener's guards, and what the API makes of bad input."""

import base64
import contextlib
import http.client
import json
import socket
import ssl

import pytest

from monitor.config.schema import Http
from monitor.domain.actions import Outcome
from monitor.domain.errors import ConfigError
from monitor.domain.findings import Event, Finding, Kind
from monitor.domain.times import HOUR
from monitor.publish.access import Access, Gate
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.web import listen, serving
from monitor.store.journal import Journal
from monitor.store.ledger import Ledger
from tests.ingest.issuing import Issued
from tests.servers import PATIENCE

pytest_plugins = ["tests.servers"]

TOKEN, ACK = "t" * 30, "/api/events/1/ack"


def request(port, path, body=None, token=None, tls=None, **headers):
    """The status, and the answer if it is JSON. A body makes it a POST."""
    connect = http.client.HTTPSConnection if tls else http.client.HTTPConnection
    headers |= {"Authorization": f"Bearer {token}"} if token is not None else {}
    content = json.dumps(body) if isinstance(body, dict) else body
    with contextlib.closing(
        connect("127.0.0.1", port, timeout=PATIENCE, **{"context": tls} if tls else {})
    ) as link:
        link.request("GET" if body is None else "POST", path, content, headers)
        answer = link.getresponse()
        is_json = answer.headers.get_content_type() == "application/json"
        return answer.status, json.load(answer) if is_json else None


class Listener:
    def __init__(self, journal, access):
        self.daemon = DaemonStatus("north", [], Ledger(journal.notes), Health(journal), stale_after=600)
        self.daemon.ledger.record(1, [Event("1", Finding(Kind.BIAS, 0, "High."), 0)], to_send=False)
        self.gate, self.socket = Gate(access, self.daemon.refused), listen("127.0.0.1", 0)
        self.port, self.actions, self.slow = self.socket.getsockname()[1], [], False

    async def act(self, action):
        self.actions.append(action)
        return None if self.slow else Outcome(action)

    def status(self, *arguments, **more):
        return request(self.port, *arguments, **more)[0]


def access(token=TOKEN, **keys):
    return Access.of(Http.model_validate(keys), token, None)


@pytest.fixture
def start(loop, tmp_path):
    with contextlib.ExitStack() as stack:

        def start(**keys):
            site = Listener(stack.enter_context(contextlib.closing(Journal(tmp_path))), access(**keys))
            server = serving(site.socket, site.daemon, site.gate, site.act)
            loop.run(server.__aenter__())
            stack.callback(lambda: loop.run(server.__aexit__(None, None, None)))
            return site

        yield start


def test_only_a_post_with_the_token_from_our_own_page_or_no_page_acts(start):
    site = start(hosts=["Scada.Example.org"])
    posts = [ACK, "/api/events/1/accept", "/api/maintenance", "/api/maintenance/M1/end"]
    tokens = [None, "", TOKEN[:-1], "é" * 30]
    assert {site.status(path, {}, token=token) for path in posts for token in tokens} == {401}
    assert site.status(f"{ACK}?token={TOKEN}", {}, Cookie=f"token={TOKEN}") == 401
    assert site.status(ACK, token=TOKEN) == 405
    for origin in (
        "https://elsewhere.example",
        "null",
        "http://127.0.0.1:1",
        "http://localhost:1",
        "http://[",
    ):
        assert site.status(ACK, {}, token=TOKEN, Origin=origin) == 403
    assert not site.actions
    for origin in (f"http://127.0.0.1:{site.port}", "https://scada.example.org"):
        assert site.status(ACK, {}, token=TOKEN, Origin=origin) == 200
    assert site.daemon.refused == {"token": 17, "origin": 5, "host": 0, "password": 0}


def test_with_no_token_nobody_acts(start):
    assert start(token="").status(ACK, {}, token="") == 401


def test_a_name_that_is_not_ours_can_neither_read_nor_act(start):
    site = start(hosts=["scada.example.org"])
    for host in ("rebound.example:80", "127.0.0.1.rebound.example", "localhost.rebound.example"):
        assert site.status("/api/events", Host=host) == 421
        assert site.status(ACK, {}, token=TOKEN, Host=host, Origin=f"http://{host}") == 421
    for host in ("localhost:9810", "[::1]:9810", "SCADA.example.org.", socket.gethostname()):
        assert site.status("/api/events", Host=host) == 200


def test_the_password_lets_one_read_but_not_act_and_probes_need_none(start, tmp_path):
    (tmp_path / "password").write_text("pâss:word\r\n")
    site = start(password={"file": tmp_path / "password"})

    def basic(password):
        return {"Authorization": f"Basic {base64.b64encode(f'anyone:{password}'.encode()).decode()}"}

    for path in ("/", "/metrics", "/api/events", "/api/audit"):
        wrong = ({}, basic("pâss"), {"Authorization": "Basic é!"})
        assert {site.status(path, **headers) for headers in wrong} == {401}
        assert site.status(path, **basic("pâss:word")) == site.status(path, token=TOKEN) == 200
    assert (site.status("/healthz"), site.status(ACK, {}, **basic("pâss:word"))) == (200, 401)


def test_tls_serves_the_certificate_and_then_its_renewal(start, tmp_path):
    old, new = Issued(tmp_path, "old"), Issued(tmp_path, "new")
    site = start(tls={"certificate": old.certificate, "key": {"file": old.key}})
    assert site.gate.access.expires == old.expiry
    assert site.status(ACK, {}, token=TOKEN, tls=ssl.create_default_context(cafile=old.certificate)) == 200
    with pytest.raises((OSError, http.client.HTTPException)):
        site.status("/healthz")
    site.gate.access = access(tls={"certificate": new.certificate, "key": {"file": new.key}})
    assert site.status("/healthz", tls=ssl.create_default_context(cafile=new.certificate)) == 200
    with pytest.raises(ConfigError, match="not a certificate and its key"):
        access(tls={"certificate": old.certificate, "key": {"file": new.key}})


def test_bad_input_is_named_and_never_reaches_the_journal(start):
    site, shelve, maintain = start(), "/api/events/1/shelve", "/api/maintenance"
    for path, body, status, words in [
        (shelve, {}, 400, "`for`"),
        (shelve, {"for": 8}, 400, "not a duration"),
        (shelve, {"for": "31d"}, 400, "1s to 30d"),
        (shelve, {"for": "8h", "notes": ""}, 400, "did you mean 'note'"),
        (shelve, "for=8h", 400, "Invalid JSON"),
        (ACK, "[]", 400, "object"),
        (ACK, "[" * 9999, 400, "Invalid JSON"),
        (ACK, {"by": "\ud800"}, 400, "Invalid JSON"),
        (ACK, {"note": "x" * 501}, 400, "500"),
        (ACK, " " * (2**20 + 1), 413, "1 MiB"),
        ("/api/events/2/ack", {}, 404, "no event '2'"),
        (maintain, {"for": "1h", "meters": []}, 400, "give either"),
        (maintain, {"for": "1h", "meters": "F1"}, 400, "`meters`"),
        (maintain, {"for": "1h", "site": True, "start": "2030-01-01T08:00"}, 400, "timezone"),
        (maintain, {"for": "1h", "site": True, "start": "9999-12-31T23:59Z"}, 400, "too far"),
    ]:
        got, answer = request(site.port, path, body, token=TOKEN)
        assert (got, words in answer["problem"]) == (status, True), answer
    assert not site.actions
    site.slow = True
    window = {"for": "1h30m", "meters": ["F1"], "start": "1971-01-01T01:00+01:00"}
    assert site.status(maintain, window, token=TOKEN) == 202
    assert [(each.duration, each.start) for each in site.actions] == [(1.5 * HOUR, 365 * 24 * HOUR)]
