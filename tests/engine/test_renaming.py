from monitor.domain.actions import Action, Verb
from monitor.domain.inputs import Tick
from monitor.domain.meters import Meter
from monitor.domain.settings import Clock, Settings
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from tests.feeding import stored


def test_a_meter_that_is_renamed_during_maintenance_stays_under_it():
    def engine(tag, saved=None):
        meters = [Meter(tag, source="plant", address="i=1"), Meter("B", source="plant", address="i=2")]
        return Engine(meters, Settings(HOUR, DAY, clock=Clock.WALL), saved)

    before = engine("OLD")
    before.step([Tick(DAY), Action(Verb.MAINTAIN, duration=4 * HOUR, meters=("OLD", "B"), note="OLD")])
    (window,) = engine("NEW", stored(before.save())).snapshot().maintenance
    assert (window.meters, window.note) == (("NEW", "B"), "OLD")
