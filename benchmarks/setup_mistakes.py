"""How often `check --connect` names a mistake in the meters table, from one row of a simulated town."""

from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from monitor.domain.times import DAY, HOUR
from monitor.network import open_estimator
from monitor.setup.plausibility import compare
from simulators.town import generate_town

SEEDS = range(10, 15)


def mistakes(meters, values, random):
    """A name, the meters that it touches, their factor and offset, and the words that name it."""

    def moving(quantity, *units):
        return [
            at for at, m in enumerate(meters) if m.quantity == quantity and m.unit in units and values[at]
        ]

    metres, litres, cubic = moving("pressure", "m"), moving("flow", "L/s"), moving("flow", "m3/h")
    yield "none", [], 1, 0, ""
    yield "every pressure in m is really in bar", metres, 1 / 10.197, 0, "Perhaps it is in bar"
    yield "every flow in L/s is really in m3/h", litres, 3.6, 0, "Perhaps it is in m3/h"
    yield "one flow in m3/h is really in L/s", [random.choice(cubic)], 1 / 3.6, 0, "Perhaps it is in L/s"
    yield "one flow has the wrong sign", [random.choice(litres + cubic)], -1, 0, "Perhaps its sign"
    yield "one meter is 5 m below its node", [random.choice(metres)], 1, 5, "below the elevation"


def main():
    random, tallies = np.random.default_rng(0), defaultdict(Counter)
    for seed in SEEDS:
        town = generate_town(seed)
        batch = town.simulation(step=HOUR).run(3 * DAY).batch()
        with TemporaryDirectory() as folder:
            town.write_inp(inp := Path(folder, "town.inp"))
            for time in np.unique(batch.time)[3::7].tolist():
                values, row = np.full(len(town.meters), np.nan), batch.time == time
                values[batch.meter[row]] = batch.value[row]
                for name, wrong, factor, offset, words in mistakes(town.meters, values, random):
                    read = values.copy()
                    read[wrong] = read[wrong] * factor + offset
                    verdict = compare(open_estimator(inp, town.meters), town.meters, read, time)
                    tallies[name].update(
                        wrong=len(wrong),
                        flagged=sum(at in verdict.suspects for at in wrong),
                        named=sum(words in verdict.suspects.get(at, "") for at in wrong),
                        sound=verdict.compared - len(wrong),
                        sound_flagged=len(verdict.suspects.keys() - set(wrong)),
                    )
    for name, tally in tallies.items():
        print(f"{name:<40}", *(f"{key} {count}" for key, count in tally.items()), sep="  ")


if __name__ == "__main__":
    main()
