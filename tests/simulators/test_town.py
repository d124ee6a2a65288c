import tracemalloc
from collections import Counter

import numpy as np
import pytest

from monitor.domain.errors import InputError
from monitor.domain.times import DAY, HOUR, MINUTE, WEEK
from simulators.simulation import START
from simulators.town import generate_town


def of_kind(town, block, quantity):
    return block.true[:, [meter.quantity == quantity for meter in town.meters]]


def test_the_seed_settles_the_town():
    assert generate_town(1) == generate_town(1)
    assert generate_town(1).nodes != generate_town(2).nodes


def test_the_default_town_has_looped_districts_and_mixed_meters():
    town = generate_town()
    assert len(town.nodes) == 300
    quantities = Counter(meter.quantity for meter in town.meters)
    assert quantities == {"flow": 7, "level": 2, "status": 3, "pressure": 18}
    assert {meter.unit for meter in town.meters} == {"L/s", "m3/h", "m", "bar", "kPa", "psi", ""}
    corners = Counter(node.district for node in town.nodes.values() if node.district)
    ends = Counter((town.nodes[a].district, town.nodes[b].district) for a, b in town.links.values())
    assert len(corners) == 4
    assert all(ends[district, district] > count + 5 for district, count in corners.items())


@pytest.mark.parametrize(("seed", "nodes", "day"), [(0, 300, 0), (1, 300, 196), (2, 60, 196), (3, 700, 196)])
def test_it_stays_healthy_in_winter_and_at_the_summer_peak(seed, nodes, day):
    town = generate_town(seed, nodes=nodes)
    simulation = town.simulation(start=START + day * DAY, step=15 * MINUTE)
    block = simulation.run(WEEK, states=True)
    customers = [bool(town.nodes[name].district) for name in simulation.nodes]
    pressures = (block.heads - simulation.elevations)[:, customers]
    assert 15 < pressures.min() < pressures.max() < 80
    levels = of_kind(town, block, "level")
    assert 1 < levels.min() < levels.max() < 5.5
    assert np.ptp(levels[-300:], axis=0).min() > 0.8
    assert np.all((np.diff(of_kind(town, block, "status"), axis=0) > 0).sum(axis=0) >= 2)


def test_the_high_tank_keeps_what_the_booster_brings_and_the_hill_leaves():
    town = generate_town()
    simulation = town.simulation(step=MINUTE)
    true = dict(zip(simulation.tags, simulation.run(DAY).true.T, strict=True))
    kept = np.cumsum(true["BOOSTER_FLOW"] - true["HILL_FLOW"])  # both in m3/h
    assert np.corrcoef(kept[:-1], true["HIGH_TANK_LEVEL"][1:])[0, 1] > 0.9999


@pytest.mark.parametrize(("meters", "nodes"), [(4, 300), (1000, 1200), (10_000, 12_000)])
def test_it_scales(meters, nodes):
    town = generate_town(meters=meters)
    simulation = town.simulation(start=START + 7 * HOUR)
    block = simulation.run(10 * MINUTE, states=True)
    assert (len(set(simulation.tags)), len(simulation.nodes)) == (meters, nodes)
    assert np.isfinite(block.readings).all()
    assert (block.heads - simulation.elevations).min() > -1e-9
    assert all(meter.sigma or meter.quantity == "status" for meter in town.meters)


def test_streaming_holds_no_memory():
    stream = generate_town(nodes=100).simulation().stream(rows=200)
    next(stream)
    tracemalloc.start()
    for _ in range(3):
        next(stream)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 400_000


@pytest.mark.parametrize(
    ("size", "message"), [({"nodes": 10}, "from 60"), ({"nodes": 60, "meters": 500}, "room")]
)
def test_an_impossible_size_is_refused(size, message):
    with pytest.raises(InputError, match=message):
        generate_town(**size)
