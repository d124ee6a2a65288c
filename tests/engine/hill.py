"""The hill town as EPANET runs it, watched by an engine."""

from dataclasses import replace

import numpy as np

from benchmarks.network_truth import Truth
from monitor.domain.inputs import Readings, SourceStatus
from monitor.domain.settings import Model, Settings
from monitor.domain.times import DAY, HOUR
from monitor.engine import Engine
from monitor.network.epanet.toolkit import EN
from monitor.runtime.model import open_model
from tests.feeding import stored
from tests.network.towns import METERS, vary


class Hill:
    def __init__(self, folder, changes=None, meters=METERS, **model):
        inp = vary(
            folder, {"lift 6 30": "lift 12 45"} | (changes or {})
        )  # its own pump fails the hill at peaks
        self.meters = [replace(meter, source="s") for meter in meters]
        self.settings = Settings(HOUR, 30 * DAY, model=Model(inp, **model))
        self.truth, self.events, self.engine = Truth(inp).perturb(1), {}, None
        self._moments = self.truth.run(1000)
        self.restart()

    def restart(self):
        saved = self.engine and stored(self.engine.save())
        self.engine = Engine(self.meters, self.settings, saved, open_model(self.meters, self.settings))

    def set(self, link, *, setting=None, opened=None):
        quantity, value = (EN.EN_SETTING, setting) if opened is None else (EN.EN_STATUS, opened)
        self.truth.call("setlinkvalue", self.truth.links.index(link) + 1, quantity, float(value))

    def run(self, hours):
        """Gives the changes of events."""
        changes, count = [], len(self.meters)
        for _ in range(hours):
            self.moment = next(self._moments)
            values = self.truth.read(self.meters, self.moment) / [meter.to_si for meter in self.meters]
            readings = Readings("s", np.arange(count), np.full(count, self.moment.time), values)
            changes += self.engine.step([SourceStatus("s", True, 0), readings]).changes
        self.events |= {event.id: event for event in changes}
        return changes

    def act(self, action):
        return self.engine.step([action]).outcomes[0]

    def flow(self, link):
        return self.engine.snapshot().network.estimate.flow.estimate[self.truth.links.index(link)]
