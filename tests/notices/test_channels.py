"""Events reach people once, by Apprise and by Alertmanager, through real servers."""

import contextlib
import io
import json
import logging
import re
import signal
import socket
import subprocess
from dataclasses import replace

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.config.schema import Config
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.notices.notifier import Notifier
from monitor.publish.web import listen, serving
from monitor.runtime.announcer import Announcer
from monitor.store.journal import Journal
from monitor.store.ledger import Ledger
from tests.needs import free_port, program
from tests.notices.leaks import BURST, SMALL, cleared, revised
from tests.publish.test_web import SNAPSHOT
from tests.servers import get, listening, parse_metrics, promtool_complaints, until
from tests.setup.commands import ROOT

pytest_plugins = ["tests.servers", "tests.notices.inboxes"]

PAGE = "https://desk.example.org/north/"
TITLES = [
    "north: Likely leak of 3 L/s near n1 (warning)",
    "north: Likely leak of 20 L/s near n705 (critical)",
    "north: Cleared. Likely leak of 25 L/s near n705",
]


class Outputs:
    """A daemon's store, listener and notices, with the test in the place of its analysis."""

    def __init__(self, loop, folder):
        self._loop, self._folder, self.port, self._running = loop, folder, free_port(), None

    def start(self, *channels):
        keys = {"site": "north", "meters": __file__, "alerts": {"notify": channels}}
        self._loop.run(self._start(Config.model_validate(keys)))

    async def _start(self, config):
        self._running = running = contextlib.AsyncExitStack()
        journal = running.enter_context(contextlib.closing(Journal(self._folder)))
        self.status = status = DaemonStatus("north", [], Ledger(journal.notes), Health(journal), 3600)
        status.url, status.notifier = PAGE, Notifier(config, PAGE, journal.notes, journal.commit)
        self._announcer = Announcer(journal, status)
        await running.enter_async_context(serving(listen("127.0.0.1", self.port), status))
        await running.enter_async_context(status.notifier.running(status.ledger.open.values()))

    def stop(self):
        if self._running:
            self._loop.run(self._running.aclose())

    def announce(self, *changes):
        self._loop.run(self._announcer.announce(self.status.ledger.position + 1, changes))
        self.status.succeeded(replace(SNAPSHOT, events=tuple(self.status.ledger.open.values())), b"")

    def metrics(self):
        return get(f"http://127.0.0.1:{self.port}/metrics")[1]

    def notices(self, what, channel):
        return parse_metrics(self.metrics())[f"mainswatch_notices_{what}", channel]


@pytest.fixture
def outputs(loop, tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.publish.notices.outbox._FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr("monitor.publish.notices.outbox._LAST_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr("apprise.NotifyBase.throttle", lambda *_, **__: None)
    outputs = Outputs(loop, tmp_path)
    yield outputs
    outputs.stop()


def test_a_webhook_and_a_mailbox_hear_of_each_of_two_leaks_once_through_a_restart(outputs, webhook, mailbox):
    channels = {"url": webhook.url}, {"url": mailbox.url()}
    outputs.start(*channels)
    outputs.announce(SMALL, revised(SMALL, size=3.5))
    until(lambda: webhook.heard and mailbox.heard)
    webhook.status = 503
    outputs.announce(BURST)
    until(lambda: len(mailbox.heard) == 2 and outputs.notices("failing", "1"))
    assert (
        "Channel 1 is failing, with 1 notice waiting"
        in get(f"http://127.0.0.1:{outputs.port}/page/summary")[1]
    )
    assert promtool_complaints(outputs.metrics()) is None
    outputs.stop()

    webhook.status = 200
    outputs.start(*channels)
    grown = revised(BURST, size=25.0)
    outputs.announce(revised(SMALL, elements=("n1a",)), grown, cleared(grown))
    until(lambda: TITLES[-1] in webhook.titles() and TITLES[-1] in mailbox.titles())
    assert webhook.titles() == mailbox.titles() == TITLES
    assert webhook.heard[1]["message"].startswith(f"{PAGE}events/burst\nWater is lost.")
    assert f"{PAGE}events/burst" in mailbox.heard[1].get_body(("plain",)).get_content()


def test_a_channel_that_hangs_holds_up_no_other_and_no_stop(outputs, webhook, monkeypatch):
    monkeypatch.setattr("monitor.publish.notices.notifier._FAREWELL_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        hanging = {"name": "pager", "url": f"json://127.0.0.1:{deaf.getsockname()[1]}/?rto=600"}
        outputs.start(hanging, {"url": webhook.url, "severity": "critical"})
        outputs.announce(SMALL, BURST)
        assert until(webhook.titles) == TITLES[1:2]
        assert outputs.notices("backlog", "pager") == 2
        outputs.stop()
    outputs.start(hanging | {"url": webhook.url})
    until(lambda: webhook.titles()[1:] == TITLES[:2])


def test_one_bad_address_neither_repeats_a_notice_to_the_others_nor_holds_up_the_next(outputs, mailbox):
    outputs.start({"url": mailbox.url("gone@example.org,desk@example.org")})
    outputs.announce(SMALL, BURST)
    until(lambda: outputs.notices("dropped_total", "1") == 2)
    assert mailbox.titles() == TITLES[:2]
    assert outputs.notices("failing", "1") == 1


def test_a_daemon_tells_a_new_channel_what_is_open_and_nothing_again_after_a_kill(
    daemon, mosquitto, webhook, tmp_path
):
    def minutes(first, last, *tags):
        rows = ({"value": row, "timestamp": 1_700_000_000 + 60 * row} for row in range(first, last))
        mosquitto.publish(*((f"scada/{tag}", json.dumps(row)) for row in rows for tag in tags))

    meters = "tag,source,address\nF1,loggers,scada/F1\nF2,loggers,scada/F2\n"
    keys = {
        "analysis": {"step": "1m", "clock": "data"},
        "sources": [{"name": "loggers", "mqtt": {"url": mosquitto.url, "topics": ["scada/#"]}}],
    }
    running = daemon(meters, **keys)
    running.wait_for_sources()
    minutes(0, 40, "F1")
    (event,) = until(lambda: json.loads(running.get("/api/events")[1]))
    (tmp_path / "hook.url").write_text(f"{webhook.url}/s3cret\n")
    keys["alerts"] = {"notify": [{"url": {"file": "hook.url"}, "severity": "info"}]}
    running.config.write_text(json.dumps(json.loads(running.config.read_text()) | keys))
    running.process.send_signal(signal.SIGHUP)
    assert (
        f"http://127.0.0.1:{running.port}/events/{event['id']}" in until(lambda: webhook.heard)[0]["message"]
    )
    until(lambda: running.metrics()["mainswatch_notices_sent_total", "1"])
    commits = running.metrics()["mainswatch_journal_commits_total"]
    minutes(40, 41, "F1")
    until(lambda: running.metrics()["mainswatch_journal_commits_total"] > commits)
    assert "s3cret" not in running.log + running.get("/metrics")[1]
    running.stop()

    daemon(meters, **keys).wait_for_sources()
    minutes(41, 120, "F1", "F2")
    until(lambda: "Cleared" in webhook.titles()[-1])
    assert [told["path"] for told in webhook.heard] == ["/hook/s3cret"] * 2


def check(folder, notify, *options):
    (folder / "meters.csv").write_text("tag,source,address\nF1,a,F1\n")
    source = {"name": "a", "mqtt": {"url": "mqtt://127.0.0.1:1", "topics": ["#"]}}
    keys = {"site": "north", "meters": "meters.csv", "sources": [source], "alerts": {"notify": notify}}
    (folder / "config.yaml").write_text(json.dumps(keys))
    result = CliRunner().invoke(main, ["check", str(folder / "config.yaml"), *options])
    assert "s3cret" not in result.output
    return result.exit_code, result.output


@pytest.mark.parametrize(
    ("notify", "problem"),
    [
        ([{"url": "json://me:s3cret@127.0.0.1/"}], "notify[0].url: this URL holds a password"),
        ([{"url": "nosuch://s3cret"}], "notify[0].url: Apprise cannot use"),
        ([{"url": {"file": "absent"}}], "notify[0].url.file: there is no file"),
        ([{"url": "json://127.0.0.1/", "severity": "high"}], "'high' is not a choice"),
        ([{"url": "json://127.0.0.1/"}] * 2, "the same URL or name"),
        (["json://me:s3cret@127.0.0.1/"], "notify[0]: this takes `key: value`"),
    ],
)
def test_a_mistake_in_a_channel_is_named_and_no_secret_is_shown(tmp_path, monkeypatch, notify, problem):
    log = io.StringIO()
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log)])
    code, output = check(tmp_path, notify)
    assert (code, problem in output, "s3cret" in log.getvalue()) == (78, True, False), output


def test_check_sends_a_trial_notice_by_each_channel(tmp_path, webhook):
    (tmp_path / "bad.url").write_text("nosuch://s3cret")
    code, output = check(tmp_path, [{"url": webhook.url}, {"url": {"file": "bad.url"}}], "--notify")
    assert (code, webhook.titles()) == (1, ["north: A trial notice"])
    assert "Channel 1 took a trial notice.\nProblem: channel 2: Apprise cannot use" in output


@pytest.fixture
def alertmanager(tmp_path, mailbox, webhook):
    """The shipped example, out of office hours, with no waits and with its addresses on loopback."""
    text, port = (ROOT / "config/prometheus/alertmanager.yml").read_text(), free_port()
    for shipped, here in (
        ("mail.example.org:587", f"127.0.0.1:{mailbox.port}\n  smtp_require_tls: false"),
        (":9099", f":{webhook.server_port}"),
        (r"weekdays: \[.*\]", 'years: ["2000"]'),
        (r"(group_wait|group_interval): \w+", r"\1: 200ms"),
    ):
        text = re.sub(shipped, here, text)
    (tmp_path / "alertmanager.yml").write_text(text)
    options = [f"--config.file={tmp_path / 'alertmanager.yml'}", f"--storage.path={tmp_path / 'alerts'}"]
    options += [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address=", "--log.level=error"]
    with subprocess.Popen([program("prometheus-alertmanager"), *options]) as process:
        until(lambda: listening(port))
        yield {"alertmanagers": [{"static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}]}
        process.kill()


def test_alertmanager_sends_one_notice_for_each_of_two_leaks_through_a_restart(
    outputs, prometheus, alertmanager, mailbox, webhook
):
    def evaluated(expression):
        """Wait until it holds, and the rules have run since."""
        since = until(lambda: server.query(f"time() * count({expression}) ^ 0"))[0][1]
        until(lambda: server.query(f"timestamp(mainswatch:event) > {since}"))

    outputs.start()
    server = prometheus(
        outputs.port, rule_files=[str(ROOT / "config/prometheus/rules.yml")], alerting=alertmanager
    )
    until(lambda: '"url"' in server.get("/api/v1/alertmanagers"))
    outputs.announce(SMALL)
    until(lambda: mailbox.heard)
    outputs.announce(replace(revised(SMALL, size=4.0), acknowledged=True), BURST)
    until(lambda: len(mailbox.heard) == 2)
    outputs.stop()
    evaluated("up == 0")
    outputs.start()
    evaluated("mainswatch_analysis_up == 0")
    grown = revised(BURST, size=25.0)
    outputs.announce(grown)
    evaluated('mainswatch_event_info{size="25 L/s"}')
    outputs.announce(cleared(grown))
    until(lambda: "Resolved" in mailbox.titles()[-1] and webhook.heard[-1]["status"] == "resolved")

    assert [title.replace(f"127.0.0.1:{outputs.port}: ", "") for title in mailbox.titles()] == [
        "Likely leak of 3 L/s near n1",
        "Likely leak of 20 L/s near n705",
        "Resolved. Likely leak of 25 L/s near n705",
    ]
    assert f"as critical. {PAGE}events/burst" in mailbox.heard[1].get_body(("plain",)).get_content()
    paged = [(told["status"], told["commonLabels"]["id"]) for told in webhook.heard]
    assert paged == [("firing", "burst"), ("resolved", "burst")]
