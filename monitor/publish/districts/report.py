"""The weekly report, and the same figures as JSON."""

from collections.abc import Sequence
from dataclasses import fields
from itertools import groupby
from math import isnan

import numpy as np

from monitor.domain.arrays import Floats
from monitor.domain.districts import Accounts, to_date
from monitor.domain.findings import Event
from monitor.domain.times import format_local
from monitor.publish.charts.document import Document
from monitor.publish.charts.numbers import Json, short
from monitor.publish.districts.week import WEEKS, Standing, latest_week, open_leaks

WEEKLY_NAME = "weekly.html"
WEEKLY_OPENING = "<!doctype html><!-- mainswatch's weekly report -->"
WEEKLY = Document("districts/weekly", ())
_WIDTH, _HEIGHT = 3 * (WEEKS - 1), 30  # of a trend's drawing


def week_fields(accounts: Accounts, events: Sequence[Event]) -> Json:
    week, leaks = latest_week(accounts), open_leaks(accounts, events)
    return {
        "until": None if week.last is None else to_date(week.last).isoformat(),
        "notes": accounts.notes,
        "districts": [_fields(each, leaks.get(each.district.name, ())) for each in week.standings],
    }


def _fields(standing: Standing, leaks: Sequence[Event]) -> Json:
    district = standing.district
    figures = [each.name for each in fields(standing) if each.type is float]
    rounded = short(np.array([getattr(standing, name) for name in figures]), 5)
    return {
        "name": district.name,
        "rank": standing.rank,
        "basis": district.basis,
        "inlets": district.inlets,
        "problem": district.problem or None,
        **dict(zip(figures, rounded, strict=True)),
        "days": standing.days,
        "trend": short(standing.trend, 5),
        "leaks": [event.id for event in leaks],
    }


def week_context(accounts: Accounts, events: Sequence[Event], zone: str) -> Json:
    """What the templates in `districts/` need."""
    week, leaks = latest_week(accounts), open_leaks(accounts, events)
    known = [each for each in week.standings if each.rank]
    ending = week.last is not None and to_date(week.last)
    return {
        "week": week,
        "until": ending and f"{ending.day} {ending:%B %Y}",
        "known": known,
        "sums": {name: sum(getattr(each, name) for each in known) for name in ("lost_m3", "rise")},
        "leaks": leaks,
        "account_notes": accounts.notes,
        "sized": {
            name: any(not isnan(getattr(each, name)) for each in known) for name in ("per_km", "per_property")
        },
        "figure": _figure,
        "line": _line,
        "box": (_WIDTH, _HEIGHT),
        "local": lambda time: format_local(time, zone),
    }


def _figure(value: float, sign: str = "") -> str:
    if isnan(value):
        return "–"
    return f"{value:{sign}z,.{0 if abs(value) >= 100 else 1 if abs(value) >= 1 else 2}f}"


def _line(trend: Floats) -> str:
    """An SVG path, on a scale from zero, which is broken where a week is unknown."""
    heights = _HEIGHT * (1 - trend / max(np.nan_to_num(trend).max(), 1e-9))
    points = zip(np.linspace(0, _WIDTH, len(trend)).tolist(), heights.tolist(), strict=True)
    runs = (run for unknown, run in groupby(points, lambda point: isnan(point[1])) if not unknown)
    return "".join("M" + " ".join(f"{x:.0f},{y:.1f}" for x, y in run) + "h0" for run in runs)
