"""Generated controls and rules give the states of EPANET's own run."""

import random

import numpy as np
import pytest

from benchmarks.network_truth import MONDAY, Truth, meter
from monitor.domain.meters import Quantity
from monitor.domain.times import HOUR
from monitor.network import open_estimator
from tests.network.towns import NOTHING, vary

# No switch cuts a customer off, and the tank neither fills nor empties.
TOWN = {
    "T 52 3 0.5 6 16 0": "T 52 3 0 12 30 0",
    "PU D H1 HEAD lift": "PU D H1 HEAD lift\nP2 D H1 HEAD lift",
    "V23 V2 V3 300 80 110": "V23 V2 V3 300 80 110\nEV E V2 2000 50 100",
    "PRV 30 0": "PRV 30 0\nGV C D 100 GPV loss 0\nFV A F 100 FCV 2 0\nTV B D 100 TCV 50 0",
    "lift 6 30": "lift 6 30\nloss 0 0\nloss 2 1\nloss 20 30",
}
SETTINGS = {
    "BE": (),
    "AD": (),
    "GV": (),
    "P2": (0, 0.85, 1, 1.15),
    "PRV": (22.5, 30, 35.25),
    "FV": (0.75, 2, 3.5),
    "TV": (7.5, 50),
}
RELATIONS = ("=", "<>", "<", "<=", ">", ">=", "BELOW", "ABOVE")


def a_time(draw):
    return f"{draw.randrange(8)}:{draw.choice(('00', '00', '30'))}"


def a_control(draw):
    link = draw.choice(list(SETTINGS))
    when = draw.choice(
        [
            f"AT TIME {a_time(draw)}",
            f"AT CLOCKTIME {a_time(draw)}",
            f"IF NODE T {draw.choice(('ABOVE', 'BELOW'))} {draw.uniform(3, 4):.3f}",
            f"IF NODE A {draw.choice(('ABOVE', 'BELOW'))} {draw.uniform(42, 48):.3f}",
        ]
    )
    return f"LINK {link} {draw.choice(('OPEN', 'CLOSED', *SETTINGS[link]))} {when}"


def a_premise(draw):
    relation, link = draw.choice(RELATIONS), draw.choice(("P2", "PRV", "FV"))
    return draw.choice(
        [
            f"SYSTEM {draw.choice(('TIME', 'CLOCKTIME'))} {relation} {a_time(draw)}",
            f"LINK {link} SETTING {relation} {draw.choice(SETTINGS[link])}",
            f"LINK {draw.choice((link, 'BE', 'GV'))} STATUS {draw.choice(('IS', 'NOT'))} "
            + draw.choice(("OPEN", "CLOSED", "ACTIVE")),
            draw.choice(
                [
                    f"SYSTEM DEMAND {relation} {draw.uniform(15, 50):.2f}",
                    f"TANK T LEVEL {relation} {draw.uniform(3, 4):.3f}",
                    f"TANK T FILLTIME {relation} {draw.uniform(40, 120):.2f}",
                    f"JUNCTION B DEMAND {relation} {draw.choice((2.4, 3, 4.8))}",
                    f"JUNCTION C PRESSURE {relation} {draw.uniform(38, 46):.2f}",
                    f"JUNCTION H2 HEAD {relation} {draw.uniform(90, 110):.2f}",
                    f"PIPE AB FLOW {relation} {draw.uniform(15, 35):.2f}",
                ]
            ),
        ]
    )


def some_actions(draw):
    links = [draw.choice(list(SETTINGS)) for _ in range(draw.randint(1, 2))]
    ways = [("STATUS IS OPEN", "STATUS IS CLOSED", "STATUS IS ACTIVE")] * len(links)
    ways = [
        (*way, *(f"SETTING IS {to}" for to in SETTINGS[link])) for link, way in zip(links, ways, strict=True)
    ]
    return "\nAND ".join(f"LINK {link} {draw.choice(way)}" for link, way in zip(links, ways, strict=True))


def a_rule(draw, name):
    lines = [f"RULE {name}", f"IF {a_premise(draw)}"]
    lines += [f"{draw.choice(('AND', 'OR'))} {a_premise(draw)}" for _ in range(draw.randrange(3))]
    lines += [f"THEN {some_actions(draw)}"] + [f"ELSE {some_actions(draw)}"] * draw.randrange(2)
    return "\n".join(lines + [f"PRIORITY {draw.choice((1, 1.5, 2))}"] * draw.randrange(2))


def generate(seed):
    draw = random.Random(seed)
    controls = [a_control(draw) + " DISABLED" * (draw.random() < 0.1) for _ in range(draw.randrange(4))]
    rules = [a_rule(draw, name) for name in range(draw.randrange(4))]
    times = [f"Start ClockTime {draw.choice((0, 3, 22))}:00", f"Rule Timestep 0:{draw.choice((10, 30))}"]
    return "\n".join(["[TIMES]", *times, "[CONTROLS]", *controls, "[RULES]", *rules])


def first_difference(section, folder, rows=16, step=1800):
    """The row at which it comes, or None."""
    path, meters = vary(folder, TOWN | {"[END]": section}), [meter(Quantity.LEVEL, "T", 1e-4)]
    truth, estimator = Truth(path), open_estimator(path, meters)
    for row, moment in enumerate(truth.run(rows, step)):
        result = estimator.estimate(moment.time, truth.read(meters, moment, noisy=False))
        heads, flows = result.head.estimate - moment.head, result.flow.estimate - moment.flow
        if not (np.abs(heads).max() < 0.005 and np.abs(flows).max() < 2e-5):
            return row
    return None


def test_generated_controls_and_rules_act_as_in_epanet(tmp_path):
    differing = {
        seed: row for seed in range(30) if (row := first_difference(generate(seed), tmp_path)) is not None
    }
    assert differing == {}


RULE = "[RULES]\nRULE 1\n"


@pytest.mark.parametrize(
    "section",
    [
        RULE + "IF SYSTEM TIME >= 1\nTHEN PUMP P2 SETTING IS 0.85\nELSE VALVE PRV SETTING IS 22.75",
        "[STATUS]\nP2 CLOSED\n" + RULE + "IF PUMP P2 SETTING = 0\nTHEN PIPE AD STATUS IS CLOSED",
        RULE + "IF VALVE PRV SETTING > 30\nTHEN PIPE AD STATUS IS CLOSED",
        RULE + "IF VALVE PRV SETTING >= 30\nTHEN PIPE BE STATUS IS CLOSED\nELSE PIPE AD STATUS IS CLOSED",
        "[CONTROLS]\nLINK GV CLOSED AT TIME 1\nLINK GV OPEN AT TIME 3",
        "[CONTROLS]\nLINK AD CLOSED IF NODE R ABOVE 500",
        "[PUMPS]\nP3 D H1 HEAD lift PATTERN day\n[CONTROLS]\n"
        "LINK P3 CLOSED AT TIME 0:30\nLINK AD CLOSED AT TIME 1",
        "[OPTIONS]\nPressure KPA\n" + RULE + "IF JUNCTION A PRESSURE > 400\nTHEN VALVE PRV SETTING IS 250.5",
        "[OPTIONS]\nUnits CMH\n" + RULE + "IF PIPE RA FLOW > 50\nTHEN VALVE FV SETTING IS 4.5",
    ],
)
def test_epanets_own_meaning_holds_at_hourly_rows(section, tmp_path):
    assert first_difference(section, tmp_path, rows=5, step=3600) is None


def test_a_first_row_late_in_the_week_has_the_timed_rules_behind_it(tmp_path):
    rules = RULE + "IF SYSTEM CLOCKTIME = 6 AM\nTHEN PIPE BE STATUS IS OPEN\nRULE 2\n"
    path = vary(tmp_path, {"[END]": rules + "IF SYSTEM CLOCKTIME = 5:30 AM\nTHEN PIPE BE STATUS IS CLOSED"})
    for hours, closed in ((101.75, True), (103, False)):
        estimator = open_estimator(path, [])
        flows = estimator.estimate(MONDAY + int(hours * HOUR), NOTHING).flow.estimate
        assert (flows[estimator.layout.links.index("BE")] == 0) == closed
