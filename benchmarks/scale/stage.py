"""A utility of any size: a reading a meter a second, 14 days learned at 1 minute, and BWSN 2."""

import contextlib
import json
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from epanet_plus import EpanetConstants as EN

from benchmarks.network_truth import Truth, models
from benchmarks.scale.history import DISTRICT, district, write_history
from monitor.config import load_config
from monitor.domain.times import DAY, MINUTE, SECOND
from monitor.ingest.inbox import now
from tests.servers import Mosquitto, RunningDaemon

LEARNED = 14 * DAY // MINUTE
RUNNING = LEARNED + 5060  # just short of a refit, when the rows that wait for it are at their most
PATIENCE = 1800
READING = "flow_reading_cubic_meters_per_second"  # it has series once a row of readings is analysed
_ON_MODEL = 240


class Utility:
    """Meters on the model as it stands at this hour, unless the site is small, and the rest in districts."""

    def __init__(self, count):
        self.model, self._meters, self._exact = None, [], np.empty(0)
        if count > _ON_MODEL:
            self._open_model()
        self._districts = range((count - len(self._meters)) // DISTRICT)
        self._random, self.sent = np.random.default_rng(0), 0

    def _open_model(self):
        truth = Truth(models()["BWSN_Network_2"]).perturb(0)
        offset = (now() - truth.start) % (7 * DAY) // SECOND
        truth.call(
            "settimeparam", EN.EN_PATTERNSTART, truth.call("gettimeparam", EN.EN_PATTERNSTART) + offset
        )
        self.model = truth.path
        self._meters = truth.usual_meters(0, _ON_MODEL - len(truth.usual_meters(0, 1)) + 1)
        exact = truth.read(self._meters, next(truth.run(1, 60)), noisy=False)
        self._exact = exact / [meter.to_si for meter in self._meters]

    def modelled(self, rows):
        sigmas = [each.sigma or 0 for each in self._meters]
        return self._random.normal(self._exact, sigmas, (rows, len(sigmas)))

    def table(self):
        lines = ["tag,quantity,unit,element,sigma,group,source,address"]
        for at, each in enumerate(self._meters):
            about = f"{each.tag},{each.quantity.value},{each.unit},{each.element},{each.sigma or ''}"
            lines.append(f"{about},trunk,scada,scada/trunk#{at}")
        lines += (
            f"D{number}.F{at},flow,L/s,,,D{number},scada,scada/{number}#{at}"
            for number in self._districts
            for at in range(DISTRICT)
        )
        return "\n".join(lines)

    def keep_sending(self, client, stop):
        second = int(time.time())
        while not stop.wait((second := second + 1) - time.time()):
            for topics, values in (
                (["trunk"] if self.model else [], self.modelled(1)[0]),
                (self._districts, district(np.array([second * SECOND]))[0]),
            ):
                payload = json.dumps(
                    {"timestamp": second, "value": dict(enumerate(values.round(4).tolist()))}
                )
                for topic in topics:
                    client.publish(f"scada/{topic}", payload, qos=1)
                self.sent += len(topics) * len(values)


class Stage:
    """A broker, and a state folder in which the utility has learned. All ends with the stack."""

    def __init__(self, stack, utility, across=None, **analysis):
        self._stack, self._utility = stack, utility
        self.folder = folder = Path(stack.enter_context(TemporaryDirectory()))
        self._broker = broker = Mosquitto(folder)
        broker.start(more="max_queued_messages 0\nmax_inflight_messages 0\n")
        stack.callback(broker.stop)
        mqtt = {"url": broker.url, "topics": ["scada/#"], "format": "json"}
        self._config = {
            "site": "utility",
            "analysis": {"step": "1m", "learn": "14d", "window": "14d"} | analysis,
            "sources": [{"name": "scada", "mqtt": mqtt}],
        } | ({"network": {"inp": str(utility.model)}} if utility.model else {})
        (folder / "meters.csv").write_text(utility.table())
        (folder / "config.yaml").write_text(json.dumps(self._config | {"meters": "meters.csv"}))
        self.site = load_config(folder / "config.yaml")
        rows = LEARNED - 1 if across == "learning" else RUNNING
        write_history(self.site, utility.modelled, rows, now(), due=across == "refit")

    def start(self, cold=False):
        """If `cold`, nothing is compiled yet, as after an install."""
        cache = {"NUMBA_CACHE_DIR": str(self.folder / "compiled")} if cold else {}
        daemon = RunningDaemon(self.folder, self._utility.table(), cache, **self._config)
        self._stack.callback(daemon.stop)
        return daemon

    @contextlib.contextmanager
    def sending(self):
        stop = threading.Event()
        sender = threading.Thread(target=self._utility.keep_sending, args=(self._broker.client(), stop))
        sender.start()
        try:
            yield
        finally:
            stop.set()
            sender.join()
