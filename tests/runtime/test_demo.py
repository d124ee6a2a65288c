"""The demo's story. The tests of the dashboards run the demo itself."""

import numpy as np
import pytest

from monitor.domain.times import HOUR
from monitor.runtime.demo.story import SCENES
from simulators.town import generate_town


@pytest.mark.parametrize("scene", SCENES, ids=lambda scene: scene.what.split()[0])
def test_each_scene_moves_a_meter_by_far_more_than_its_noise(scene):
    town = generate_town()
    sound, faulty = town.simulation(step=2 * HOUR), town.simulation(step=2 * HOUR)
    scene.begin(faulty)
    moved = np.abs(faulty.run(scene.lasts).readings - sound.run(scene.lasts).readings)
    assert not (moved <= [10 * (meter.sigma or 1) for meter in town.meters]).all()
