"""Overlapping causes on the small plant, each a kind, a tag, a size and its first and last rows."""

import numpy as np

from simulators.faults import Fault, inject
from tests.baseline.plant import PER_DAY, STEP, TAGS, day, plant, run

FIRST = day(15)


def events_for(causes, days=None):
    """A leak is in the east, and a swap's size is the other tag."""
    spans = [(kind, tag, size, FIRST + a * STEP, FIRST + b * STEP) for kind, tag, size, a, b in causes]

    def leak(time):
        return sum(size * ((time >= a) & (time < b)) for kind, _, size, a, b in spans if kind == "leak")

    faults = [
        Fault(kind, tag, a, b, *((None, size) if kind == "swapped" else (size,)))
        for kind, tag, size, a, b in spans
        if kind != "leak"
    ]
    time, readings = plant(days or 15.5 + max(cause[-1] for cause in causes) / PER_DAY, leak=leak)
    return run(time, inject(time, readings, TAGS, faults)).events


def is_right(causes):
    """Whether each cause is one event of its kind and meter, dated within three rows, and no other is."""
    found = [event.finding for event in events_for(causes)]

    def tells(finding, kind, tag, size, a, b):
        tags = {"leak": ("EAST", "IN"), "swapped": (tag, size)}.get(kind, (tag,))
        late = (np.array([finding.start, finding.end or 0]) - FIRST) / STEP - [a, b]
        dated = np.abs(late[kind == "drift" :]).max() <= 3
        return finding.kind == kind and finding.meters[0] in tags and dated

    return len(found) == len(causes) and all(any(tells(each, *cause) for each in found) for cause in causes)
