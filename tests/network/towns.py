"""A small model, ways to vary it, and its usual meters."""

from pathlib import Path

import numpy as np

from benchmarks.network_truth import Truth, meter
from monitor.domain.meters import Quantity
from monitor.network import open_estimator
from tests.needs import shared

HILL = Path(__file__).with_name("hill.inp")
METERS = (
    *(meter(Quantity.PRESSURE, node, 0.05) for node in ("A", "B", "C", "D", "E", "F", "H3", "V3")),
    *(meter(Quantity.FLOW, link, 0.1) for link in ("RA", "FT", "PU")),
    meter(Quantity.LEVEL, "T", 0.02),
    meter(Quantity.STATUS, "PU"),
)
COLUMN = {each.tag: at for at, each in enumerate(METERS)}
NOTHING = np.empty(0)
FEATURES = [
    "2PRVs-aquis",
    "2PRVs",
    "2Tanks",
    "5fcvs",
    "Anytown_multipointcurves",
    "CCWI17-HermanMahmoud",
    "Elhay-ZeroFlow",
    "NET1-PBV",
    "NET1cv",
    "NET1emit",
    "cheung",
    "io",
    "latin1",
]
_VALVE = "PRV E V1 100 PRV 30 0"
_BRIDGE = _VALVE + "\nX C D 100 "
VARIANTS = {
    "plain": {},
    "darcy": {"H-W": "D-W", " 120\n": " 0.1\n", " 110\n": " 0.5\n", " 100\n": " 1.5\n"},
    "darcy, barely turbulent": {
        "H-W": "D-W\nViscosity 20",
        " 120\n": " 0.1\n",
        " 110\n": " 0.5\n",
        " 100\n": " 1\n",
    },
    "manning": {"H-W": "C-M", " 120\n": " 0.011\n", " 110\n": " 0.012\n", " 100\n": " 0.013\n"},
    "minor loss": {"900 250 120": "900 250 120 40"},
    "power": {"HEAD lift": "POWER 2"},
    "speed": {"HEAD lift": "HEAD lift SPEED 1.1"},
    "three points": {"lift 6 30": "lift 0 45\nlift 5 35\nlift 9 10"},
    "many points": {
        "lift 6 30": "lift 1 45\nlift 2 42\nlift 5 35\nlift 9 10",
        "HEAD lift": "HEAD lift SPEED 0.9",
    },
    "psv": {
        _VALVE: _VALVE + "\nX A2 C 100 PSV 46 0",
        "A 20 0": "A 20 0\nA2 20 0",
        "AB A": "AA A A2 900 80 100\nAB A",
    },
    "two prvs": {"V23 V2 V3 300 80 110\n": "", _VALVE: _VALVE + "\nX V2 V3 80 PRV 20 0"},
    "open prv": {"PRV 30 0": "PRV 90 5"},
    "fcv": {_VALVE: _VALVE + "\nX A F 100 FCV 2 0"},
    "tcv": {_VALVE: _BRIDGE + "TCV 50 0"},
    "pcv": {_VALVE: _BRIDGE + "PCV 40 8"},
    "pbv": {_VALVE: _VALVE + "\nX A F 100 PBV 6 0"},
    "gpv": {_VALVE: _BRIDGE + "GPV loss 0", "lift 6 30": "lift 6 30\nloss 0 0\nloss 2 1\nloss 20 30"},
    "check valve": {"BE B E 400 150 100": "BE E A 400 150 100 0 CV"},
    "emitters": {"[END]": "[EMITTERS]\nC 0.5\nV1 0.2\n[END]"},
    "leakage": {"[END]": "[LEAKAGE]\nBC 20 0.3\nV12 10 0\n[END]"},
    "pressure driven": {"Units LPS": "Units LPS\nDemand Model PDA\nMinimum Pressure 5\nRequired Pressure 42"},
    "categories": {
        "[END]": "[DEMANDS]\nB 2 day\nB 3\nC -4\n[END]",
        "Units LPS": "Units LPS\nDemand Multiplier 1.3",
    },
    "default pattern": {"B 18 6 day": "B 18 6", "Units LPS": "Units LPS\nPattern day"},
    "head pattern": {"R 70": "R 70 tide", "[TIMES]": "tide 1.05 0.95\n[TIMES]"},
    "brine": {"Units LPS": "Units LPS\nSpecific Gravity 1.2\nPressure KPA", "PRV 30": "PRV 300"},
} | {f"in {unit}": {"LPS": unit} for unit in ("LPM", "CMH", "CMD")}


def vary(folder, changes, name="town.inp"):
    text = HILL.read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    (folder / name).write_text(text)
    return folder / name


def model_path(name, folder):
    if name in VARIANTS:
        return vary(folder, VARIANTS[name])
    return shared(f"networks/features/{name}.inp" if name in FEATURES else name)


def follow(rows, change=None, *, plant=HILL, model=HILL, meters=METERS, step=3600, seed=1, **options):
    """Each row's truth and estimate. `change(row, values, truth)` may spoil the readings or the network."""
    truth, estimator = Truth(plant).perturb(seed), open_estimator(model, meters, **options)
    pairs = []
    for row, moment in enumerate(truth.run(rows, step)):
        values = truth.read(meters, moment)
        if change:
            change(row, values, truth)
        pairs.append((moment, estimator.estimate(moment.time, values)))
    return pairs


def reports(pairs):
    return [(row, report) for row, (_, result) in enumerate(pairs) for report in result.reports]


def held(pairs):
    """The share of all true heads and flows within their bounds."""
    return np.mean(
        [
            np.r_[
                abs(got.head.estimate - true.head) <= got.head.margin,
                abs(got.flow.estimate - true.flow) <= got.flow.margin,
            ]
            for true, got in pairs
        ]
    )
