from dataclasses import replace

import numpy as np
import pytest

from benchmarks.network_truth import meter
from monitor.domain.actions import Action, Verb
from monitor.domain.corrections import Corrected, Correction
from monitor.domain.findings import Kind
from monitor.domain.meters import Quantity
from monitor.domain.state import Bounded, Estimate, MeterChecks
from monitor.domain.times import HOUR
from monitor.network import open_estimator
from monitor.network.low_pressure import LowPressure
from monitor.publish.places import feature_collection
from tests.engine.hill import Hill
from tests.network.towns import HILL, METERS, vary

TOLD = (*METERS, meter(Quantity.SETTING, "PRV"))


def low(changes):
    return [event for event in changes if event.finding.kind is Kind.LOW_PRESSURE]


class Watch:
    """Hourly estimates of 30 m, but at the nodes that are named."""

    def __init__(self, inp=HILL, loggers=()):
        self.layout, self.hour = open_estimator(inp, []).layout, 0
        self.pressures = LowPressure(self.layout, [meter(Quantity.PRESSURE, at) for at in loggers], 10.0, {})
        self._checks = replace(MeterChecks.unknown(len(loggers)), residual=np.zeros(len(loggers)))

    def run(self, hours, margin=0.5, corrections=(), **pressures):
        estimate, reports = np.array([pressures.get(node, 30.0) for node in self.layout.nodes]), []
        for _ in range(hours):
            self.hour += 1
            bounded = Bounded(estimate, np.full(len(estimate), margin))
            reports += self.pressures.take(
                Estimate(
                    self.hour * HOUR,
                    self._checks,
                    head=replace(bounded, estimate=estimate + self.layout.elevation),
                    pressure=bounded,
                    corrections=corrections,
                )
            )
        return reports


def test_a_valve_turned_down_is_one_event_with_its_area_through_a_restart(tmp_path):
    hill = Hill(tmp_path, meters=TOLD)
    assert not low(hill.run(3))
    hill.set("PRV", setting=1)
    (event,) = low(hill.run(3))
    finding, layout = event.finding, hill.engine.snapshot().network.layout
    assert (finding.elements, finding.district, finding.severity) == (("V2", "V3"), "V1", "critical")
    assert (set(finding.area.pipes), finding.confidence) == ({"V12", "V23"}, pytest.approx(1))
    assert finding.size == pytest.approx(
        (hill.moment.head - hill.truth.elevation)[hill.truth.nodes.index("V2")], abs=0.3
    )
    roles = [each["properties"]["role"] for each in feature_collection([event], layout, TOLD, {})["features"]]
    assert roles == ["event", "node", "node", "pipe", "pipe"]
    hill.restart()
    hill.set("PRV", setting=30)
    (cleared,) = low(hill.run(3))
    assert (cleared.id, cleared.outcome, cleared.finding.end - finding.start) == (event.id, "ended", 3 * HOUR)


@pytest.mark.parametrize(("least", "events"), [(25, 1), (10, 0), (0, 0)])
def test_the_pressure_is_the_sites_to_set(least, events, tmp_path):
    hill = Hill(tmp_path, meters=TOLD, min_pressure=least)
    hill.run(2)
    hill.set("PRV", setting=15)
    assert len(low(hill.run(3))) == events


def test_an_accepted_one_comes_back_only_when_it_is_worse(tmp_path):
    hill = Hill(tmp_path, {"V2 5 3 day": "V2 5 0.5", "V3 4 2 day": "V3 4 0.5"}, meters=TOLD)
    hill.run(2)
    hill.set("PRV", setting=4)
    (event,) = low(hill.run(3))
    assert hill.act(Action(Verb.ACCEPT, event.id)).event.accepted
    assert not low(hill.run(27))
    hill.restart()
    assert not low(hill.run(2))
    hill.set("PRV", setting=0.1)
    (worse,) = low(hill.run(3))
    assert worse.finding.size < event.finding.size - 2


def test_only_a_sure_estimate_raises_it_and_only_a_sure_one_clears_it():
    watch = Watch()
    assert not watch.run(2) + watch.run(5, margin=6.0, H3=6.0) + watch.run(1, H3=6.0) + watch.run(1)
    (raised,) = watch.run(2, margin=2.0, H3=8.0)
    assert raised.finding.confidence == pytest.approx(0.96, abs=0.005)
    assert not watch.run(80, H3=np.nan) + watch.run(1, H3=8.0) + watch.run(5, H3=10.5)
    assert [report.outcome for report in watch.run(2)] == ["ended"]


def test_a_fall_at_every_days_peak_is_two_events_and_not_one_a_day():
    watch = Watch()
    reports = [report for _ in range(10) for report in watch.run(21) + watch.run(3, H3=7.0)]
    assert [report.outcome for report in reports] == [None, "ended", None]
    assert "keeps coming back" in reports[-1].finding.summary
    assert [report.outcome for report in watch.run(27)] == ["ended"]


def test_neighbours_that_fall_together_are_one_event_and_a_later_fall_is_another():
    watch = Watch()
    (first,) = watch.run(1) + watch.run(3, V2=2.0, E=8.0)
    assert (first.finding.elements, first.finding.severity) == (("V2", "E"), "critical")
    (second,) = watch.run(3, V2=2.0, E=8.0, H3=-40.0)
    assert (second.finding.elements, second.finding.size) == (("H3",), 0)
    assert second.cause != first.cause


def test_what_has_always_been_low_is_said_once():
    watch = Watch()
    told, closed = watch.run(100, H3=6.0, V2=7.0)
    assert (told.finding.severity, told.finding.elements, closed.outcome) == (
        "info",
        ("H3", "V2"),
        "new_normal",
    )
    assert [report.finding.elements for report in watch.run(2, H3=1.0, V2=7.0)] == [("H3",)]


def test_a_great_loss_that_no_logger_sees_is_not_believed_of_a_learned_closure():
    watch = Watch(loggers=["V2"])
    shut = (Correction(Corrected.STATUS, ("V23",), 1, 0, 0, 0, "", 0.9, ""),)
    assert not watch.run(2) + watch.run(5, corrections=shut, V3=-20.0)
    assert [each.finding.elements for each in watch.run(2, corrections=shut, V2=11.0, V3=4.0)] == [("V3",)]
    as_drawn = Watch(loggers=["V2"])
    assert as_drawn.run(2) + as_drawn.run(2, V3=-20.0)


def test_a_suction_an_outlet_and_a_node_with_no_customers_raise_nothing(tmp_path):
    watch = Watch(vary(tmp_path, {"F 15 6": "F 48 6"}))
    assert not watch.run(2) + watch.run(5, D=1.0, F=4.0, H1=1.0)
    below_a_tower = Watch()
    assert below_a_tower.run(2) + below_a_tower.run(5, F=4.0)


def test_an_outlet_with_twin_mains_raises_nothing(tmp_path):
    watch = Watch(vary(tmp_path, {"F 15 6": "F 48 6", "FT F T": "FT2 F T 300 200 120\nFT F T"}))
    assert not watch.run(2) + watch.run(5, F=4.0)


def test_an_event_is_withdrawn_when_the_pressure_is_set_anew(tmp_path):
    hill = Hill(tmp_path, meters=TOLD, min_pressure=25)
    hill.run(2)
    hill.set("PRV", setting=15)
    assert low(hill.run(3))
    hill.settings = replace(hill.settings, model=replace(hill.settings.model, min_pressure=10))
    hill.restart()
    assert [event.outcome for event in low(hill.run(2))] == ["withdrawn"]
