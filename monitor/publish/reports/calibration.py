"""A calibration's files, and the page that makes the case for them."""

import csv
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from monitor.domain.corrections import Corrected
from monitor.domain.settings import Settings
from monitor.domain.times import HOUR, MILLISECOND, format_duration, format_local
from monitor.domain.wording import amount, name_some
from monitor.network.validation.outcome import Calibration, Score, Trial
from monitor.publish.charts.document import MAP_SCRIPTS, REPORT, Document
from monitor.publish.charts.network import can_be_drawn, geometry
from monitor.publish.charts.numbers import Json, short
from monitor.publish.corrections import write_corrections
from monitor.tables.names import counted

MODEL, METERS, CORRECTIONS = "calibrated.inp", "meters.csv", "corrections.csv"
NAMES = (MODEL, METERS, CORRECTIONS, REPORT)
_REPORT = Document("calibration", (*MAP_SCRIPTS, "reports/calibration"))
_CHARTED, _LISTED = 24, 300  # meters; lines of a table
_ON_LINKS = (Corrected.STATUS, Corrected.SETTING, Corrected.PUMP, Corrected.ROUGHNESS)
_WORSE, _MUCH_WORSE, _NOTICED = 1.1, 1.5, 0.5  # times the error before; and m or L/s besides


class Summary(NamedTuple):
    """Of the mean absolute errors of some meters."""

    name: str
    unit: str
    meters: int
    before: float
    after: float
    median_before: float
    median_after: float
    better: int


def write_calibration(
    found: Calibration, table: Sequence[Sequence[str]], title: str, settings: Settings, folder: Path
) -> None:
    write_corrections(found.corrections, folder / CORRECTIONS)
    with (folder / METERS).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(table)
    trial, zone, mapped = found.trial, settings.timezone, can_be_drawn(found.layout)
    places = [_place(each.kind, each.elements) for each in found.corrections]
    crowds = Counter(edit.section for edit in found.edits)
    data = {
        "zone": zone,
        "map": geometry(found.layout, found.meters) if mapped and any(places) else None,
        "places": [place or {} for place in places],
        "charts": _charts(trial) if trial else [],
    }
    _REPORT.write(
        folder,
        data,
        title=title,
        zone=zone,
        found=found,
        edits=sorted(
            found.edits, key=lambda edit: crowds[edit.section]
        ),  # a valve's is not lost among demands
        verdict=verdict(found),
        summaries=summaries(trial) if trial else [],
        tiles=[
            ("From", format_local(found.first, zone), ""),
            ("To", format_local(found.last, zone), ""),
            ("Rows used", f"{found.rows:,}", f"{format_duration(found.step)} apart"),
            ("Held out from", format_local(int(trial.before.time[0]), zone) if trial else "nothing", ""),
        ],
        mapped=data["map"] is not None,
        listed=_LISTED,
        charted=_CHARTED,
        name_some=name_some,
    )


def summaries(trial: Trial) -> list[Summary]:
    groups = (
        ("Pressures, on held-out days", "m", [each for each in trial.on_days if not each.is_flow]),
        ("Flows, on held-out days", "L/s", [each for each in trial.on_days if each.is_flow]),
        ("Held-out loggers, on held-out days", "m", trial.on_loggers),
    )
    return [_summary(name, unit, scores) for name, unit, scores in groups if scores]


def verdict(found: Calibration) -> list[str]:
    """In a few sentences, for the terminal and the head of the page."""
    if found.too_little:
        rows, span = counted(found.rows, "row"), format_duration(found.rows * min(found.step, 4 * HOUR))
        return [
            f"There is too little data for a correction, so nothing is changed: {rows} covering {span}.",
            "Give at least a whole day, and better a week, at an hour apart or less.",
        ]
    each = summaries(found.trial) if found.trial else []
    if not found.corrections:
        return [
            "The readings support no correction, so nothing is changed.",
            "That does not show the model to be right.",
            *(f"{one.name}: mean error {amount(one.before, one.unit)}." for one in each),
        ]
    kinds = Counter(each.kind.replace("_", " ") for each in found.corrections)
    listed = ", ".join(f"{kind} ({count})" for kind, count in kinds.items())
    said = [f"{counted(len(found.corrections), 'correction')}: {listed}."]
    if not found.trial:
        return [*said, "They are untested, as under two days leaves none to hold out."]
    if not each:
        return [*said, "They are untested, as no pressure or flow was read on the held-out days."]
    said += [
        f"{one.name}: mean error from {amount(one.before, one.unit)} to {amount(one.after, one.unit)}."
        for one in each
    ]
    grown = [one for one in found.trial.on_days if one.after > _MUCH_WORSE * one.before + _NOTICED]
    if grown:
        tags = name_some((one.meter.tag for one in sorted(grown, key=lambda one: one.before - one.after)), 5)
        said.append(f"The model is now further from {tags}: check the corrections there before you adopt it.")
    elif any(one.after > _WORSE * one.before and one.median_after > one.median_before for one in each):
        said.append("Some errors have grown, so check each correction before you adopt it.")
    return said


def _summary(name: str, unit: str, scores: Sequence[Score]) -> Summary:
    before, after = [each.before for each in scores], [each.after for each in scores]
    better = sum(each.after < each.before for each in scores)
    return Summary(
        name, unit, len(scores), fmean(before), fmean(after), median(before), median(after), better
    )


def _place(kind: Corrected, elements: Sequence[str]) -> Json | None:
    """As the map takes a numbered mark. A factor on many elements has none."""
    if not elements or kind is Corrected.DEMAND or (kind is Corrected.ROUGHNESS and elements[1:]):
        return None
    return {"element": elements[0], "quantity": "flow" if kind in _ON_LINKS else "pressure"}


def _charts(trial: Trial) -> list[Json]:
    """Of the meters that were furthest out, and of those that still are."""
    before, after = trial.before, trial.after
    columns = [{meter.tag: at for at, meter in enumerate(each.meters)} for each in (before, after)]
    ranked = [
        sorted(
            (each for each in trial.on_days if each.is_flow == flows), key=lambda each: -getattr(each, side)
        )
        for flows in (False, True)
        for side in ("before", "after")
    ]
    turns = (each[rank] for rank in range(_CHARTED) for each in ranked if rank < len(each))
    return [
        {
            "tag": each.meter.tag,
            "unit": "L/s" if each.is_flow else "m",
            "time": (before.time // MILLISECOND).tolist(),
            "measured": short(before.measured[:, columns[0][each.meter.tag]], 5),
            "before": short(before.modelled[:, columns[0][each.meter.tag]], 5),
            "after": short(after.modelled[:, columns[1][each.meter.tag]], 5),
        }
        for each in sorted(
            list(dict.fromkeys(turns))[:_CHARTED], key=lambda each: (each.is_flow, -each.before)
        )
    ]
