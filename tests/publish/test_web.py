import contextlib
import json
import socket
from dataclasses import replace
from math import nan

import numpy as np
import pytest

from monitor.config.connections import MqttAlerts
from monitor.domain.errors import InputError
from monitor.domain.findings import Area, Event, Finding, Kind
from monitor.domain.meters import Meter, Quantity
from monitor.domain.results import GroupView, Labels, NetworkView, Snapshot
from monitor.domain.state import Estimate, Isolation, Layout, MeterChecks
from monitor.ingest.inbox import Inbox
from monitor.ingest.source import Feed
from monitor.publish.alerts import Alerts
from monitor.publish.daemon_status import DaemonStatus
from monitor.publish.health import Health
from monitor.publish.series import render_snapshot
from monitor.publish.web import listen, serving, url_of
from monitor.store.journal import Journal
from monitor.store.ledger import Ledger
from tests.servers import PATIENCE, get, parse_metrics, promtool_complaints

pytest_plugins = ["tests.servers"]

AWKWARD = '<script>"=1+1\\\n#'
METERS = [Meter(quantity.value, quantity) for quantity in Quantity] + [Meter(AWKWARD), Meter("unknown")]
VALUES = np.array([*range(1, len(METERS)), nan])
EVENT = Event("1", Finding(Kind.BIAS, 0, f"{AWKWARD} reads high.", (AWKWARD,)), 10**6)
SNAPSHOT = Snapshot(
    time=60 * 10**6,
    rows=1,
    learned=0.5,
    measured=VALUES,
    estimate=VALUES + 0.5,
    lower=VALUES - 1,
    upper=VALUES + 1,
    groups=(GroupView("east", ("flow", AWKWARD), np.array([0.01, 0.2]), np.array([0.75, 0.25]), nan),),
    events=(EVENT,),
    rejected={("plant", "late"): 2},
)


class Site:
    def __init__(self, journal):
        self.time = 0
        self.feed = Feed("plant", Inbox())
        ledger = Ledger(journal.notes)
        self.status = DaemonStatus(
            "north", [self.feed], ledger, Health(journal), stale_after=60, clock=lambda: self.time
        )
        self.status.alerts = Alerts(
            MqttAlerts(url="mqtt://127.0.0.1", topic="unused"), "test", ledger, journal.commit
        )
        self.listener = listen("127.0.0.1", 0)

    def cycle(self, snapshot=SNAPSHOT, changes=()):
        self.status.ledger.record(1, changes, to_send=False)
        self.status.succeeded(snapshot, render_snapshot(METERS, snapshot))

    def get(self, path):
        return get(url_of(self.listener) + path)

    def metrics(self):
        return parse_metrics(self.get("metrics")[1])

    def verdicts(self):
        return [self.get(path)[0] for path in ("healthz", "readyz", "api/events")]


@pytest.fixture
def site(loop, tmp_path):
    journal = Journal(tmp_path)
    site = Site(journal)
    server = serving(site.listener, site.status)
    loop.run(server.__aenter__())
    yield site
    loop.run(server.__aexit__(None, None, None))
    journal.close()


def test_metrics_have_their_names_and_leave_out_what_is_unknown(site):
    site.status.rejected.update(SNAPSHOT.rejected)
    site.feed.certificates["client"] = 99 * 10**6
    site.cycle()
    metrics = site.metrics()
    expected = {
        ("mainswatch_pressure_reading_pascals", "pressure"): 1,
        ("mainswatch_head_estimate_meters", "head"): 2.5,
        ("mainswatch_level_lower_meters", "level"): 2,
        ("mainswatch_flow_upper_cubic_meters_per_second", "flow"): 5,
        ("mainswatch_flow_reading_cubic_meters_per_second", "volume"): 6,
        ("mainswatch_other_reading", AWKWARD): 11,
        ("mainswatch_smallest_eigenvalue", "east"): 0.01,
        ("mainswatch_weak_direction_weight", "east", "flow"): 0.75,
        ("mainswatch_events_open", "bias"): 1,
        ("mainswatch_events_open", "leak"): 0,
        ("mainswatch_source_up", "plant"): 0,
        ("mainswatch_readings_total", "plant"): 0,
        ("mainswatch_readings_rejected_total", "late", "plant"): 2,
        ("mainswatch_readings_rejected_total", "malformed", "plant"): 0,
        "mainswatch_row_timestamp_seconds": 60,
        ("mainswatch_certificate_expiry_timestamp_seconds", "client", "plant"): 99,
        ("mainswatch_store_size_bytes", "checkpoint"): 0,
        "mainswatch_config_last_reload_successful": 1,
    }
    assert {key: metrics.get(key) for key in expected} == expected
    assert not [key for key in metrics if key[-1] == "unknown" or key[0] == "mainswatch_outlier_score"]
    assert promtool_complaints(site.get("metrics")[1]) is None


def test_the_api_gives_a_leaks_area_and_its_live_isolation_in_the_models_coordinates(site):
    layout = Layout(
        nodes=("1", "2", "3"),
        coordinates=np.array([[0, 0], [10, 0], [nan, nan]]),
        links=("2", "1"),  # ids that nodes have too
        link_ends=np.array([[0, 1], [1, 2]]),
        vertices=np.array([[4.0, 3.0]]),
        vertex_link=np.array([0]),
    )
    leak = Event("7", Finding(Kind.LEAK, 0, "", elements=("1",), area=Area(("1", "3"), ("2", "1"))), 0)
    isolation = Isolation("2", 0, ("V9",), ("2",), ("1",), 0.0025, "2", 21.0, 30.0)
    view = NetworkView(layout, Estimate(0, MeterChecks.unknown(0), isolations=(isolation,)), "")
    site.cycle()
    assert site.get("api/events.geojson")[0] == 404
    site.status.succeeded(replace(SNAPSHOT, events=(leak,), network=view), b"")

    (event,) = json.loads(site.get("api/events")[1])
    assert event["area"] == {"nodes": ["1", "3"], "pipes": ["2", "1"]}
    assert [event["isolation"][key] for key in ("valves", "demand", "lowest_pressure")] == [["V9"], 2.5, 21]
    features = json.loads(site.get("api/events.geojson")[1])["features"]
    assert [
        (each["properties"]["role"], each["geometry"] and each["geometry"]["coordinates"])
        for each in features
    ] == [
        ("event", [0, 0]),
        ("node", [0, 0]),
        ("node", None),
        ("pipe", [[0, 0], [4, 3], [10, 0]]),
        ("pipe", None),
        ("valve", [4, 3]),
    ]
    site.status.failed("it broke")
    assert json.loads(site.get("api/events")[1])[0]["isolation"] is None
    assert site.get("api/events.geojson")[0] == 503


def test_before_the_first_cycle_it_is_alive_and_claims_nothing(site):
    assert site.verdicts() == [200, 503, 200]
    assert (
        not {"mainswatch_analysis_timestamp_seconds", ("mainswatch_events_open", "bias")}
        & site.metrics().keys()
    )
    assert "Starting" in site.get("")[1]


@pytest.mark.parametrize("trouble", ["stall", "failure"])
def test_results_are_withdrawn_until_the_analysis_recovers(site, trouble):
    site.cycle()
    assert site.verdicts() == [200, 200, 200]
    if trouble == "stall":
        site.time += 61
    else:
        site.status.failed("it broke")
    assert site.verdicts() == [503, 503, 503]
    assert site.metrics()["mainswatch_analysis_up"] == 0
    assert ("mainswatch_other_reading", AWKWARD) not in site.metrics()
    assert "may be out of date" in site.get("")[1]
    site.cycle()
    assert site.verdicts() == [200, 200, 200]


def test_events_are_listed_open_first_and_users_text_stays_text(site):
    site.feed.refused[AWKWARD] = "BadNodeIdUnknown"
    site.cycle(changes=[replace(EVENT, id="0", cleared=10**7), EVENT])
    events = json.loads(site.get("api/events")[1])
    assert [(e["id"], e["state"], e["meters"]) for e in events] == [
        ("1", "open", [AWKWARD]),
        ("0", "cleared", [AWKWARD]),
    ]
    page = site.get("")[1]
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 3  # in the headline too


def test_the_state_is_only_a_problem_before_the_first_cycle_and_after_a_failure_or_a_stall(site):
    def state():
        status, text = site.get("api/state")
        return status, json.loads(text)

    assert state() == (503, {"problem": "starting"})
    site.cycle(replace(SNAPSHOT, labels=Labels.of(METERS)))
    assert (state()[0], len(state()[1]["meters"])) == (200, len(METERS))
    site.time += 61
    assert state() == (503, {"problem": "no analysis cycle has finished for 61 s"})
    site.status.failed("it broke")
    assert state() == (503, {"problem": "it broke"})


def test_a_port_in_use_is_a_clear_error(site):
    with pytest.raises(InputError, match="the port is in use"):
        listen(*site.listener.getsockname())


def test_series_follow_their_meters_from_one_snapshot_to_the_next():
    for meters in (METERS, METERS[::-1], [Meter(f"new {at}") for at in range(len(METERS))]):
        found = parse_metrics(render_snapshot(meters, SNAPSHOT).decode())
        readings = {key[1]: value for key, value in found.items() if "_reading" in key[0]}
        assert readings == {meter.tag: at for at, meter in enumerate(meters[:-1], 1)}


def test_idle_connections_take_only_so_many_descriptors(site):
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(socket.create_connection(site.listener.getsockname(), PATIENCE))
        for _ in range(6):
            for _ in range(50):
                stack.enter_context(socket.create_connection(site.listener.getsockname()))
            assert site.get("healthz")[0] == 200
        assert first.recv(1) == b""
