import subprocess
from types import SimpleNamespace

import pytest

from monitor.broker import new_client
from monitor.config.connections import MqttAlerts
from tests.ingest.issuing import Issued
from tests.needs import free_port, program
from tests.servers import PATIENCE, Mosquitto, until

pytest_plugins = ["tests.servers"]


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A broker with a TLS port that needs both a certificate and a password, beside its open one."""
    folder = tmp_path_factory.mktemp("secured")
    authority = Issued(folder, "authority", authority=True, days=90)
    server, client = Issued(folder, "server", authority), Issued(folder, "client", authority, days=60)
    stranger = Issued(folder, "stranger", authority, host="127.0.0.2")
    (folder / "password").write_text("\ufeffswordfish\r\n  \r\n", "utf-8")
    (folder / "users").touch()
    subprocess.run([program("mosquitto_passwd"), "-b", folder / "users", "reader", "swordfish"], check=True)
    broker, port, misnamed = Mosquitto(folder), free_port(), free_port()
    broker.start(
        more=f"password_file {folder}/users\n"
        + "".join(
            f"listener {number} 127.0.0.1\ncafile {authority.certificate}\nrequire_certificate true\n"
            f"certfile {shown.certificate}\nkeyfile {shown.key}\n"
            for number, shown in ((port, server), (misnamed, stranger))
        )
    )
    keys = {
        "username": "reader",
        "password": {"file": folder / "password"},
        "trust": authority.certificate,
        "certificate": client.certificate,
        "key": {"file": client.key},
    }
    yield SimpleNamespace(**locals())
    broker.stop()


def test_tls_with_a_certificate_and_a_password(watch_mqtt, secured):
    watch = watch_mqtt(secured.port, scheme="mqtts", **secured.keys)
    watch.first(1)
    secured.broker.publish(("scada/a", " " * 100_000 + "1"), *[("scada/a", "2")] * 100)
    until(lambda: watch.values() == [1] + [2] * 100)
    assert watch.feed.certificates == {
        role: getattr(secured, role).expiry for role in ("server", "client", "authority")
    }


def test_the_brokers_own_certificate_can_be_pinned(watch_mqtt, secured):
    keys = secured.keys | {"trust": secured.server.certificate}
    assert watch_mqtt(secured.port, scheme="mqtts", **keys).first(1) == ["up"]


@pytest.mark.parametrize(
    ("port", "change", "cause"),
    [
        ("port", lambda _: {"trust": None}, "certificate verify failed"),
        ("port", lambda s: {"trust": s.stranger.certificate}, "certificate verify failed"),
        ("misnamed", lambda _: {}, "mismatch"),
        ("port", lambda _: {"certificate": None, "key": None}, "certificate"),
        ("port", lambda s: {"key": {"file": s.server.key}}, "its own key"),
        ("port", lambda _: {"username": "nobody"}, "Not authorized"),
        ("port", lambda _: {"password": {"credential": "broker"}}, "LoadCredential=broker"),
    ],
)
def test_a_link_that_cannot_be_secured_stays_down_and_says_why(
    watch_mqtt, secured, caplog, port, change, cause
):
    watch = watch_mqtt(getattr(secured, port), scheme="mqtts", **secured.keys | change(secured))
    until(lambda: cause in watch.feed.problem)
    assert watch.seen() == []
    assert "swordfish" not in caplog.text


def test_a_credential_is_read_again_at_each_attempt(watch_mqtt, secured, tmp_path, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "broker").write_text("stale")
    watch = watch_mqtt(secured.port, scheme="mqtts", **secured.keys | {"password": {"credential": "broker"}})
    until(lambda: "Not authorized" in watch.feed.problem)
    (tmp_path / "broker").write_text("swordfish")
    assert watch.first(1) == ["up"]


@pytest.mark.parametrize("version", ["auto", "5"])
def test_alerts_connect_in_the_same_way(secured, version):
    heard = secured.broker.subscribe("alerts")
    link = MqttAlerts(url=f"mqtts://127.0.0.1:{secured.port}", version=version, **secured.keys)
    client = new_client(link, "alerts")
    client.loop_start()
    until(client.is_connected)
    client.publish("alerts", "leak", qos=1).wait_for_publish(PATIENCE)
    client.disconnect()
    client.loop_stop()
    assert until(lambda: heard)[0].payload == b"leak"
