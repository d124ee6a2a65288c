"""F1's `unit` changes in the table. Whether its readings did too is for them to show."""

import asyncio
import contextlib
import csv

import numpy as np
import pytest

from monitor.domain.inputs import Readings
from monitor.domain.meters import Meter
from monitor.domain.times import HOUR
from monitor.runtime.export import export_journal
from monitor.store.journal import Journal

LITRES, CUBES, GALLONS = 1e-3, 1 / 3600, 6.309e-5
HOURS = np.arange(300)
STEADY = 20 + 6 * np.sin(HOURS / 4) + np.random.default_rng(0).normal(0, 0.3, 300)
PUMPED = np.where(HOURS % 24 < 8, 36.0, 10.0) * (HOURS % 24 != 20)  # it jumps by the very ratio of the units


@pytest.mark.parametrize(
    ("flow", "table", "device"),
    [
        (STEADY, {0: LITRES, 200: CUBES}, {0: LITRES, 180: CUBES}),
        (STEADY, {0: LITRES, 200: CUBES}, {0: LITRES, 220: CUBES}),
        (-STEADY, {0: LITRES, 299: CUBES}, {0: LITRES, 299: CUBES}),
        (STEADY, {0: LITRES, 200: CUBES}, {0: CUBES}),
        (STEADY, {0: LITRES, 200: GALLONS, 210: LITRES}, {0: LITRES}),
        (STEADY, {0: LITRES, 200: GALLONS, 210: CUBES}, {0: LITRES, 180: CUBES}),
        (STEADY, {0: LITRES, 110: CUBES, 210: LITRES}, {0: LITRES, 100: CUBES, 200: LITRES}),
        (PUMPED[:292], {0: LITRES, 288: CUBES}, {0: CUBES}),
        (PUMPED, {0: LITRES, 200: CUBES}, {0: LITRES, 180: CUBES}),
    ],
)
def test_the_export_is_in_the_latest_unit_throughout_and_under_the_latest_tag(tmp_path, flow, table, device):
    (state := tmp_path / "state").mkdir()
    with contextlib.closing(Journal(state)) as journal:
        for hour, litres in enumerate(flow):
            if hour in table:
                own = Meter("G1" if hour else "F1", to_si=table[hour], source="plant", address="a")
                journal.begin([Meter("F2"), own])
            unit = device[max(since for since in device if since <= hour)]
            values = np.array([5, litres * LITRES / unit])
            journal.append([Readings("plant", np.arange(2), np.full(2, hour * HOUR), values)], 0, True, {})
        asyncio.run(journal.commit())
    said = []
    export_journal(state, tmp_path / "out.csv", said.append)
    with (tmp_path / "out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [float(row["value"]) for row in rows if row["tag"] == "G1"] == pytest.approx(flow * LITRES / unit)
    assert {row["value"] for row in rows if row["tag"] != "G1"} == {"5.0"}
    assert len(said) == len(table) - 1
