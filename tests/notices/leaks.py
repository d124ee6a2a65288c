"""Two overlapping leaks, as an analysis would revise them."""

from dataclasses import replace

from monitor.domain.findings import Area, Event, Finding, Kind, Resolution, Severity
from monitor.domain.times import DAY, HOUR

START = 20_000 * DAY


def leak(name, hour, size, node, severity):
    area = Area((node, f"{node}a", f"{node}b"), (f"p{node}",))
    finding = Finding(Kind.LEAK, START, "Water is lost.", ("F1",), (node,), size, "L/s", severity, area=area)
    return Event(name, finding, START + hour * HOUR)


def revised(event, **changes):
    return replace(event, finding=replace(event.finding, **changes))


def cleared(event):
    return replace(event, cleared=event.raised + DAY, outcome=Resolution.ENDED)


SMALL = leak("small", 1, 3.0, "n1", Severity.WARNING)
BURST = leak("burst", 5, 20.0, "n705", Severity.CRITICAL)
