"""Floors on the public data, well under today's figures, so that only a real loss fails."""

import re

from benchmarks.detection import contests
from tests.needs import shared


def figures(line):
    return [float(number) for number in re.findall(r"\b\d+\.?\d*", line)]


def test_every_batadal_attack_is_found_with_few_false_events():
    shared("batadal")
    score, found, attacks, false = figures(contests.batadal(contests.mainswatch))
    assert (score >= 0.95, found, attacks, false <= 10) == (True, 7, 7, True)


def test_skab_is_found_without_always_alarming():
    shared("skab")
    f1, false_percent = figures(contests.skab())
    assert f1 >= 0.76
    assert false_percent <= 17
