import asyncio
import contextlib
import json
from dataclasses import replace

import pytest

from monitor.config.connections import MqttAlerts
from monitor.domain.findings import Event, Finding, Kind
from monitor.publish.alerts import Alerts
from monitor.runtime.demo.broker import embedded_broker
from monitor.store.ledger import Ledger
from monitor.store.notes import Notes
from tests.ingest.issuing import Issued
from tests.needs import free_port
from tests.servers import Cable, Mosquitto, until

pytest_plugins = ["tests.servers"]


def event(number, cleared=None):
    return Event(str(number), Finding(Kind.BIAS, 0, "F1 reads high.", ("F1",), size=2.5), 10**6, cleared)


class Announced(Alerts):
    def __init__(self, url, backlog=100, **keys):
        self.ledger = Ledger(Notes({}), backlog)
        super().__init__(
            MqttAlerts(url=url, topic="site", **keys), "test", self.ledger, lambda: asyncio.sleep(0)
        )

    def announce(self, changes):
        self.ledger.record(1, changes, to_send=True)
        self.release()


def on(subtopic, messages):
    return [message.payload.decode() for message in messages if message.topic == f"site/{subtopic}"]


@pytest.fixture
def cable(loop, mosquitto):
    return Cable(loop, mosquitto.port)


@pytest.fixture
def alerts(loop, cable):
    alerts = Announced(f"mqtt://127.0.0.1:{cable.port}", backlog=5)
    running = alerts.running()
    loop.run(running.__aenter__())
    until(lambda: alerts.up)
    yield alerts
    loop.run(running.__aexit__(None, None, None))


def test_each_change_is_a_message_and_the_open_events_are_retained(loop, mosquitto, alerts):
    live = mosquitto.subscribe("site/#")
    loop.call(alerts.announce, [event(1), event(2), event(1, cleared=10**7)])
    until(lambda: on("active", live) and on("status", live))
    changes = [json.loads(text) for text in on("events", live)]
    assert [(c["id"], c["state"]) for c in changes] == [("1", "open"), ("2", "open"), ("1", "cleared")]
    assert changes[0]["meters"] == ["F1"]
    assert {message.qos for message in live} == {1}

    late = mosquitto.subscribe("site/#")
    until(lambda: len(late) == 2)
    assert on("status", late) == ["online"]
    assert [change.pop("news") for change in changes] == [True, True, True]
    assert json.loads(on("active", late)[0]) == [changes[1]]


def test_an_outage_keeps_the_newest_alerts_in_order_and_counts_the_rest(loop, mosquitto, cable, alerts):
    live = mosquitto.subscribe("site/#")
    until(lambda: on("status", live))
    cable.cut()
    until(lambda: not alerts.up and on("status", live)[-1] == "offline")
    loop.call(alerts.announce, [event(n) for n in range(8)])
    assert (alerts.backlog, alerts.dropped) == (5, 3)
    cable.mend()
    until(lambda: on("active", live) and on("status", live)[-1] == "online")
    assert [json.loads(text)["id"] for text in on("events", live)] == ["3", "4", "5", "6", "7"]


def test_an_alert_that_was_on_its_way_is_sent_again(loop, mosquitto, cable, alerts):
    live = mosquitto.subscribe("site/#")
    loop.call(alerts.announce, [event(0)])
    until(lambda: on("active", live) and on("status", live))
    cable.frozen = True
    loop.call(alerts.announce, [event(1), event(2)])
    cable.cut()
    until(lambda: not alerts.up)
    cable.mend()
    until(lambda: len(on("events", live)) == 3)
    assert [json.loads(text)["id"] for text in on("events", live)] == ["0", "1", "2"]


def test_an_alert_is_not_sent_until_it_is_released_as_stored(loop, mosquitto, alerts):
    live = mosquitto.subscribe("site/#")

    def release_one_of_two():
        alerts.announce([event(1)])
        alerts.ledger.record(2, [event(2)], to_send=True)

    loop.call(release_one_of_two)
    until(lambda: on("active", live))
    assert (len(on("events", live)), alerts.backlog) == (1, 1)


def test_a_stop_on_a_frozen_link_leaves_the_last_will_to_speak(loop, mosquitto, cable, monkeypatch, caplog):
    monkeypatch.setattr("monitor.broker.client.KEEPALIVE_SECONDS", 3600)
    monkeypatch.setattr("monitor.publish.alerts._FAREWELL_SECONDS", 0.1)
    live = mosquitto.subscribe("site/#")
    alerts = Announced(f"mqtt://127.0.0.1:{cable.port}")
    running = alerts.running()
    loop.run(running.__aenter__())
    until(lambda: on("status", live))
    cable.frozen = True
    loop.call(alerts.announce, [event(1)])
    loop.run(running.__aexit__(None, None, None))
    assert "1 alerts were not delivered" in caplog.text
    until(lambda: on("status", live)[-1] == "offline")


def test_a_broker_that_restarts_empty_is_told_the_open_events_again(loop, mosquitto):
    alerts = Announced(mosquitto.url)
    running = alerts.running()
    loop.run(running.__aenter__())
    loop.call(alerts.announce, [event(1)])
    until(lambda: alerts.sent)
    mosquitto.stop()
    mosquitto.start()
    live = mosquitto.subscribe("site/#")
    until(lambda: on("active", live) and on("status", live))
    assert json.loads(on("active", live)[0])[0]["id"] == "1"
    loop.run(running.__aexit__(None, None, None))
    until(lambda: on("status", live)[-1] == "offline")


def test_over_tls_a_refusal_says_why_and_a_link_says_when_its_certificates_expire(loop, tmp_path, caplog):
    server, port, broker = Issued(tmp_path, "server"), free_port(), Mosquitto(tmp_path)
    broker.start(more=f"listener {port} 127.0.0.1\ncertfile {server.certificate}\nkeyfile {server.key}\n")
    url = f"mqtts://127.0.0.1:{port}"
    wary, trusting = Announced(url), Announced(url, trust=server.certificate)

    async def connect_both():
        async with wary.running(), trusting.running():
            await asyncio.to_thread(until, lambda: "verify failed" in caplog.text and trusting.certificates)

    try:
        loop.run(connect_both())
    finally:
        broker.stop()
    assert (wary.certificates, trusting.certificates["server"]) == ({}, server.expiry)


@pytest.fixture
def fussy(loop, mosquitto, monkeypatch):
    """Call with the broker's settings and the alerts' keys. Gives the alerts, and what a subscriber gets."""
    monkeypatch.setattr("monitor.publish.alerts.FIRST_RETRY_SECONDS", 0.02, raising=False)
    monkeypatch.setattr("monitor.publish.alerts.LAST_RETRY_SECONDS", 0.1, raising=False)
    stack = contextlib.AsyncExitStack()

    def start(settings, **keys):
        mosquitto.stop()
        mosquitto.start(more=settings)
        live, alerts = mosquitto.subscribe("site/#"), Announced(mosquitto.url, **keys)
        loop.run(stack.enter_async_context(alerts.running()))
        return alerts, live

    yield start
    loop.run(stack.aclose())


def test_a_refused_alert_waits_and_says_why_and_holds_up_no_other_topic(loop, mosquitto, fussy, tmp_path):
    acl = tmp_path / "acl"
    acl.write_text("topic read site/#\ntopic write site/active\ntopic write site/status\n")
    alerts, live = fussy(f"acl_file {acl}\n")
    loop.call(alerts.announce, [event(1), event(2)])
    until(lambda: on("active", live) and on("status", live))
    assert (alerts.up, alerts.sent, alerts.backlog) == (False, 0, 2)
    assert alerts.problem == "the broker refuses site/events: Not authorized"
    acl.write_text("topic readwrite site/#\n")
    mosquitto.reload()
    until(lambda: alerts.up and len(on("events", live)) == 2)
    assert [json.loads(text)["id"] for text in on("events", live)] == ["1", "2"]


@pytest.mark.parametrize(
    ("limit", "version"),
    [("max_packet_size", "auto"), ("message_size_limit", "auto"), ("max_packet_size", "3.1.1")],
)
def test_an_alert_past_the_brokers_limit_is_cut_to_fit(loop, fussy, limit, version):
    alerts, live = fussy(f"{limit} 10000\n", version=version)
    tags = tuple(f"Station{n}.Flow" for n in range(5000))
    silent = replace(event(1), finding=Finding(Kind.NO_DATA, 0, "5,000 meters are silent.", tags))
    loop.call(alerts.announce, [silent, event(2)])
    until(lambda: on("active", live) and alerts.sent == 2)
    cut, whole = map(json.loads, on("events", live))
    assert cut["meters"] == list(tags[: 5000 - cut["omitted"]["meters"]])
    assert len(cut["meters"]) > 100
    assert "omitted" not in whole
    assert [each["id"] for each in json.loads(on("active", live)[-1])] == ["1", "2"]


def test_a_list_of_open_events_that_cannot_fit_says_how_many_it_lacks(loop, fussy):
    alerts, live = fussy("max_packet_size 3000\n")
    loop.call(alerts.announce, [event(n) for n in range(30)])
    listed = json.loads(until(lambda: on("active", live))[-1])
    assert len(listed) + listed[-1]["omitted"]["events"] == 30


def test_a_broker_that_cannot_retain_still_gets_the_alerts(loop, fussy, caplog):
    alerts, live = fussy("retain_available false\n")
    loop.call(alerts.announce, [event(1)])
    until(lambda: on("events", live) and on("active", live) and on("status", live))
    assert "cannot retain" in caplog.text


def test_under_3_1_1_such_a_broker_is_named_in_the_log(fussy, caplog):
    alerts, _ = fussy("retain_available false\n", version="3.1.1")
    until(lambda: "cannot retain" in caplog.text)
    assert not alerts.up


def test_a_broker_without_version_5_gets_its_alerts(loop):
    async def announce():
        async with embedded_broker() as url, (alerts := Announced(url)).running():
            alerts.announce([event(1)])
            await asyncio.to_thread(until, lambda: alerts.sent)
            return alerts.backlog

    assert loop.run(announce()) == 0
