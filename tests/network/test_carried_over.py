"""What one row leaves to the next: its linearisation, its bounds and the effects of its switches."""

import numpy as np
import pytest
from epanet_plus import EpanetConstants as EN

from benchmarks.network_truth import MONDAY, Truth, meter
from monitor.domain.meters import PASCALS_PER_METRE, Quantity
from monitor.domain.times import HOUR, MINUTE
from monitor.network import open_estimator
from monitor.network.estimation import switching
from monitor.network.jacobian.linearisation import Linearisation
from tests.network.towns import COLUMN, HILL, METERS, NOTHING, vary


def steady_rows(count):
    """Of the hill, with demands that stray little from one row to the next."""
    truth, random = Truth(HILL), np.random.default_rng(0)
    sigmas = np.array([(each.sigma or 0.0) * each.to_si for each in METERS])
    return [
        (moment.time, truth.read(METERS, moment, noisy=False) + sigmas * random.standard_normal(len(sigmas)))
        for moment in truth.run(count, 900)
    ]


def replay(path, meters, rows):
    """Each row's margins, and how many linearisations gave them."""
    estimator, margins, linears = open_estimator(path, meters), [], set()
    for time, values in rows:
        got = estimator.estimate(time, np.array(values, float))
        margins.append(np.r_[got.head.margin, got.flow.margin])
        linears.add(estimator.fit.linear)
    return np.array(margins), len(linears)


@pytest.fixture
def shared_and_fresh(monkeypatch):
    def run(*arguments):
        shared, count = replay(*arguments)
        monkeypatch.setattr(Linearisation, "serves", lambda *_: False)
        return shared, replay(*arguments)[0], count

    return run


def test_shared_bounds_stay_near_fresh_ones_as_meters_come_and_go_and_the_model_is_learned(shared_and_fresh):
    rows = steady_rows(48)
    for _, values in rows[3::5]:
        values[[COLUMN["flow_PU"], COLUMN["pressure_H3"]]] = np.nan
    shared, fresh, count = shared_and_fresh(HILL, METERS, rows)
    assert count < len(rows) / 2
    # The rest are of pipes in loops, whose flows are about to turn.
    assert np.isclose(shared, fresh, rtol=0.15, atol=0).mean() > 0.99
    np.testing.assert_allclose(shared, fresh, rtol=0.5)


def test_bounds_are_renewed_when_a_throttle_closes(shared_and_fresh, tmp_path):
    path, rows = vary(tmp_path, {"PRV 30 0": "TCV 1 0"}), [(MONDAY, [1]), (MONDAY + MINUTE, [2000])]
    shared, fresh, _ = shared_and_fresh(path, [meter(Quantity.SETTING, "PRV")], rows)
    np.testing.assert_allclose(shared, fresh, rtol=0.15)


@pytest.mark.parametrize(("demands", "factors"), [((0.1, 5), "0.1 1"), ((2, 0), "0.6 1")])
def test_bounds_are_renewed_when_demand_rises_beside_a_tank_that_fills(
    demands, factors, shared_and_fresh, tmp_path
):
    (path := tmp_path / "main.inp").write_text(
        "[JUNCTIONS]\nM 0 0\nA 0 {} rise\nB 0 {}\n[RESERVOIRS]\nR 70\n[TANKS]\nT 40 3 0 6 90 0\n".format(
            *demands
        )
        + "[PIPES]\nRM R M 900 300 120\nMT M T 900 300 120\nMA M A 50 100 120\nMB M B 50 100 120\n"
        + f"[PATTERNS]\nrise {factors}\n[OPTIONS]\nUnits LPS\n[END]\n"
    )
    shared, fresh, _ = shared_and_fresh(path, [], [(MONDAY + 59 * MINUTE, NOTHING), (MONDAY + HOUR, NOTHING)])
    np.testing.assert_allclose(shared, fresh, rtol=0.15)


def test_a_restart_does_not_move_the_estimate(tmp_path):
    running = open_estimator(HILL, METERS)
    for row, (time, values) in enumerate(steady_rows(24)):
        saved, expected = running.export(), running.estimate(time, values)
        if row % 4 == 3:
            np.savez(tmp_path / "saved.npz", **saved)
            resumed = open_estimator(HILL, METERS)
            resumed.restore(dict(np.load(tmp_path / "saved.npz")))
            got = resumed.estimate(time, values)
            for one, other in ((got.head, expected.head), (got.flow, expected.flow)):
                assert (np.abs(one.estimate - other.estimate) < 0.002 * other.margin).all()
                np.testing.assert_allclose(one.margin, other.margin, rtol=0.002)


def test_a_valve_of_another_kind_makes_another_model_which_starts_afresh(tmp_path):
    running, *rows = open_estimator(vary(tmp_path, {"PRV 30 0": "TCV 0 0"}), METERS), *steady_rows(3)
    for row in rows[:2]:
        running.estimate(*row)
    resumed, fresh = (open_estimator(vary(tmp_path, {"PRV 30 0": "PBV 0 0"}), METERS) for _ in range(2))
    resumed.restore(running.export())
    np.testing.assert_allclose(
        *(each.estimate(*rows[2]).head.estimate for each in (resumed, fresh)), atol=1e-3
    )


class Boosters:
    """Streets off one main. Each has a logger, and a pump with no meter and a bypass."""

    def __init__(self, folder, count):
        sections = {
            "JUNCTIONS": ("M 0 0", "S{0} 0 0\nO{0} 0 0\nJ{0} 0 3"),
            "PIPES": (
                "RM R M 100 600 120",
                "A{0} M S{0} 300 150 120\nB{0} S{0} J{0} 300 100 120 0 CV\nD{0} O{0} J{0} 1 150 120",
            ),
            "PUMPS": ("", "P{0} S{0} O{0} HEAD lift"),
        }
        text = "[RESERVOIRS]\nR 50\n"
        for name, (first, street) in sections.items():
            text += "\n".join([f"[{name}]", first, *map(street.format, range(count)), ""])
        (path := folder / "boosters.inp").write_text(
            text + "[CURVES]\nlift 4 10\n[OPTIONS]\nUnits LPS\n[END]\n"
        )
        self._meters = [meter(Quantity.PRESSURE, f"J{street}", 0.05) for street in range(count)]
        self._truth, self.estimator = Truth(path), open_estimator(path, self._meters)
        self._moments = self._truth.run(24, 900)

    def trip(self, *pumps):
        for pump in pumps:
            self._truth.call("setlinkvalue", self._truth.links.index(f"P{pump}") + 1, EN.EN_STATUS, 0)

    def row(self, errors=0.0):
        """The pumps that are taken to be off, and the loggers that are set aside."""
        moment = next(self._moments)
        got = self.estimator.estimate(moment.time, self._truth.read(self._meters, moment) + errors)
        off = got.flow.estimate[-len(self._meters) :] == 0
        return np.flatnonzero(off).tolist(), np.flatnonzero(got.meters.set_aside).tolist()


@pytest.mark.parametrize(("tripped", "large"), [(2, False), (8, False), (2, True), (3, True)])
def test_unmetered_pumps_that_trip_together_are_all_found(tripped, large, tmp_path, monkeypatch):
    if large:
        monkeypatch.setattr(switching, "_MOST_NODES", 0)
    town = Boosters(tmp_path, 16)
    assert town.row() == ([], [])
    town.trip(*range(tripped))
    assert town.row() == town.row() == (list(range(tripped)), [])


def test_a_pump_that_trips_is_not_judged_by_what_it_did_while_its_outlet_was_shut(tmp_path):
    town, errors = Boosters(tmp_path, 30), np.zeros(30)
    town.row()
    # A wild reading has every pump weighed.
    town.estimator.stated, errors[0], errors[29] = {"D29": False}, 30 * PASCALS_PER_METRE, np.nan
    assert town.row(errors)[1] == [0]
    town.estimator.stated = {}
    assert town.row() == ([], [])
    town.trip(29)
    assert town.row() == ([29], [])
